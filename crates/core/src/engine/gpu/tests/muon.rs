//! Muon's kernels, and the optimiser's other settings, against the CPU's.

use proptest::prelude::*;

use super::{blueprint, device, engine, gpu};
use crate::{
    device::{
        Device, EngineChoice,
        parity::{self, Case, MUON, Step, muon_error},
    },
    engine::{Betas, Decay, Descent, Optimizer, gpu::Capacity},
    game::samples,
    network::{Head, Input},
};

proptest! {
    #![proptest_config(samples::config(3))]
    /// Up to a side of 64, a workgroup takes all of a matrix's steps. The last layers are wide, and long
    /// enough for several spans.
    #[test]
    fn its_steps_are_the_cpus_for_any_matrix(narrow in 2usize..=64, wide in 65usize..140, long in 257usize..600, seed: u64) {
        for capacity in [Capacity::CARD, Capacity::SOFTWARE] {
            let Some(gpu) = gpu(capacity) else { return Ok(()) };
            for side in [narrow, wide] {
                let arch = format!("mlp:{side},{long},{side},3");
                let case = Case::new(&blueprint(&arch, Some(Input::Cells), Head::Policy, 4), 40, seed);
                let error = muon_error(&case, &mut engine(&gpu, &case), true).unwrap();
                prop_assert!(error < 5e-3, "{arch} with {capacity:?}: {error}");
            }
        }
    }
}

#[test]
fn a_gradient_in_parts_is_clipped_before_it_joins_the_momentum() {
    let Some(gpu) = gpu(Capacity::SOFTWARE) else { return };
    gpu.set_budget(600_000);
    let case = Case::new(&blueprint("mlp:70,13", None, Head::Policy, 5), 31, 0);
    let (mut engine, descent) = (engine(&gpu, &case), Descent { clip_norm: Some(0.01), ..MUON });
    for step in 0..2 {
        let found = Step::take(&case, &mut engine, (999, true), descent.at(step, 2)).unwrap();
        let length = found.gradient.iter().map(|term| term * term).sum::<f32>().sqrt();
        assert!((length - 0.01).abs() < 1e-5, "{length}");
        assert!(found.muon_error < 5e-3, "{}", found.muon_error);
    }
}

#[test]
fn a_run_moves_between_the_cpu_the_gpu_and_burn_with_any_optimiser() {
    let Some(gpu) = device() else { return };
    let (cpu, burn) = (Device::cpu(), Device::cpu().with_engine(EngineChoice::Burn));
    let case = Case::new(&blueprint("columns:7x3", None, Head::Policy, 5), 40, 0);
    for (optimizer, decay) in [
        (Optimizer::Muon, Decay::Matrices),
        (Optimizer::Muon, Decay::All),
        (Optimizer::Adamw, Decay::Matrices),
        (Optimizer::Sgd, Decay::All),
    ] {
        let (betas, weight_decay) = (Betas(0.7, 0.8), 0.5);
        let descent = Descent { optimizer, decay, betas, weight_decay, rate: 0.002, ..MUON };
        let change_after = |devices: [&Device; 4]| -> Vec<f32> {
            let mut state = case.state();
            for (step, device) in (0..).zip(devices) {
                let mut engine = device.start(&case.blueprint, state).unwrap();
                let batches = case.batches(10 * step as usize, 20, 1, device.is_wgpu());
                for (batch, update) in batches.each(vec![descent.at(step, 4)]) {
                    engine.step(batch, update).unwrap();
                }
                state = engine.state().unwrap();
            }
            state.parameters.iter().zip(&case.parameters).map(|(new, old)| new - old).collect()
        };
        let (expected, found) = (change_after([&cpu; 4]), change_after([&cpu, &gpu, &burn, &gpu]));
        let error = parity::gradient_error(&case.blueprint, &expected, &found);
        assert!(error < 5e-3, "{optimizer} with decay on {decay:?}: {error}");
    }
}
