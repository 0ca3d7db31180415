//! Half precision against the CPU's 32 bits.

use std::sync::Arc;

use super::{blueprint, gpu, gradient_error, skip};
use crate::{
    device::parity::{self, Case, HALF_TOLERANCE, SGD},
    engine::{
        CpuEngine, Descent, Dtype, Engine,
        gpu::{
            Capacity, Gpu, GpuEngine,
            kernels::halves::{SCALE, STEPS_TO_GROW},
        },
    },
    network::Head,
};

fn gpu_with_f16() -> Option<Arc<Gpu>> {
    let gpu = gpu(Capacity::SOFTWARE)?;
    if !gpu.has_f16() {
        skip("the adapter has no half precision");
    }
    gpu.has_f16().then_some(gpu)
}

fn engine(gpu: &Arc<Gpu>, case: &Case) -> Box<GpuEngine> {
    Box::new(GpuEngine::new(gpu.clone(), &case.blueprint, case.state(), Dtype::F16))
}

#[test]
fn large_layers_go_to_the_librarys_product_and_give_the_cpus_gradient() {
    let Some(gpu) = gpu_with_f16() else { return };
    let required = std::env::var_os("MINOLAB_REQUIRE_TENSOR_CORES").is_some();
    let product =
        if required || gpu.has_tensor_cores() { " cooperative_matmul" } else { " matmul" };
    // The first takes two parts, and two spans in each.
    gpu.set_budget(2_200_000);
    for (arch, head, samples, count) in
        [("mlp:70,66,9", Head::Policy, 2100, 3), ("resnet:65x2", Head::Policy, 5, 8)]
    {
        let case = Case::new(&blueprint(arch, None, head, 4), 29, 0);
        let mut engine = engine(&gpu, &case);
        let error = gradient_error(&case, &mut *engine, samples);
        // In 32 bits it would be smaller.
        assert!((2e-5..HALF_TOLERANCE).contains(&error), "{arch}: {error}");
        let profile = engine.profile().unwrap();
        let products = profile.kernels.iter().filter(|own| own.kernel.ends_with(product));
        assert_eq!(products.count(), count * profile.parts, "{arch}");
    }
}

#[test]
fn an_overflow_skips_its_step_and_halves_the_scale_which_later_grows() {
    let Some(gpu) = gpu_with_f16() else { return };
    let case = Case::new(&blueprint("mlp:70,66,9", None, Head::Policy, 4), 29, 0);
    let still = Descent { rate: 0.0, ..SGD };
    let mut cpu = CpuEngine::new(&case.blueprint, case.state());
    let expected = case.gradient(&mut cpu, 29, false, still).unwrap();

    let (mut engine, mut scale) = (engine(&gpu, &case), 2f32.powi(30));
    engine.restore_extra_state(vec![scale, 0.0, 0.0]);
    let found = loop {
        let found = case.gradient(&mut *engine, 29, true, SGD).unwrap();
        if found.iter().any(|&term| term != 0.0) {
            break found;
        }
        scale /= 2.0;
        assert_eq!(engine.extra_state().unwrap()[SCALE], scale);
        assert_eq!(engine.parameters().unwrap(), case.parameters);
    };
    assert!(scale < 2f32.powi(29) && engine.extra_state().unwrap()[SCALE] == scale);
    assert!(parity::gradient_error(&case.blueprint, &expected, &found) < HALF_TOLERANCE);

    let mut resumed = self::engine(&gpu, &case);
    resumed.restore_extra_state(vec![1024.0, STEPS_TO_GROW as f32 - 1.0, 0.0]);
    case.gradient(&mut *resumed, 29, true, still).unwrap();
    assert_eq!(resumed.extra_state().unwrap(), [2048.0, 0.0, 0.0]);
}
