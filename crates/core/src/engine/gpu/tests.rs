//! The kernels against the CPU, on the first adapter.

mod game;

use std::sync::Arc;

use clap::ValueEnum;
use rand::RngExt;

use super::{
    adapter::{Adapter, THREADS_TO_FILL_A_CARD, THREADS_TO_FILL_A_CPU},
    context::Gpu,
    engine::GpuEngine,
    evaluator::GpuEvaluator,
    kernels::optimizer::Total,
    network::Network,
    step::total,
    validator::Validator,
};
use crate::{
    Call, ErrorKind, Silent,
    agent::{Agent, NetworkAgent},
    dataset::{Agreement, Labels, Synthetic},
    device::{
        Device, adapters,
        parity::{self, Case, SGD},
    },
    engine::{CpuEngine, Descent, Engine, Optimizer},
    evaluate::measure,
    game::{Overflow, Purpose, Rules, samples},
    heuristic::{FeatureSet, Heuristic},
    network::{self, Architecture, Blueprint, Head, Input},
};

/// `None` if there is no adapter, and CI does not require one.
fn device() -> Option<Device> {
    let device = adapters().into_iter().next();
    assert!(
        device.is_some() || std::env::var_os("MINOLAB_REQUIRE_WGPU").is_none(),
        "there is no wgpu adapter; install mesa-vulkan-drivers and libvulkan1"
    );
    if device.is_none() {
        // Written directly, since the test harness hides what a passing test prints.
        let note = b"skipping a wgpu test: there is no adapter\n";
        std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }
    device
}

/// A device of its own, which cuts its work as one that `busy` threads fill.
pub(crate) fn gpu(busy: usize) -> Option<Arc<Gpu>> {
    let (mut gpu, _) = device().and(Adapter::all().0.first())?.open_another().unwrap();
    gpu.busy = busy;
    Some(Arc::new(gpu))
}

pub(crate) fn blueprint(arch: &str, input: Option<Input>, head: Head, height: u32) -> Blueprint {
    Blueprint::new(
        arch.parse().unwrap(),
        input,
        head,
        Rules::new(height, Overflow::FitFirst).unwrap(),
    )
    .unwrap()
}

/// How far an engine's gradient for `samples` is from the CPU's.
fn gradient_error(case: &Case, engine: &mut dyn Engine, samples: usize) -> f32 {
    let expected =
        case.gradient(&mut CpuEngine::new(&case.blueprint, case.state()), samples, false, SGD);
    let found = case.gradient(engine, samples, true, SGD);
    parity::gradient_error(&case.blueprint, &expected.unwrap(), &found.unwrap())
}

#[test]
fn outputs_gradients_and_ten_steps_match_for_every_family_and_head() {
    let Some(device) = device() else { return };
    for arch in Architecture::of_each_family(7, 3) {
        for head in [Head::Policy, Head::Afterstate, Head::Risk, Head::Value] {
            let samples = if head == Head::Afterstate { 1 } else { 5 };
            let parity =
                parity::compare(&device, &blueprint(&arch.to_string(), None, head, 5), samples, 1);
            assert!(parity.as_ref().unwrap().matches, "{parity:?}");
        }
    }
}

/// Every feature and input has a weight, so any wrong bit or score moves the gradient and the loss.
#[test]
fn any_board_is_encoded_labelled_and_validated_as_on_the_cpu() {
    let Some(gpu) = gpu(THREADS_TO_FILL_A_CARD) else { return };
    let mut generator = Purpose::Probe.stream(0, 0);
    let mut heights = [24, 4, 11, 20, 7].into_iter().cycle();
    for (turn, &input) in Input::value_variants().iter().enumerate() {
        for head in [Head::Policy, Head::Afterstate] {
            let overflow = [Overflow::FitFirst, Overflow::ClearFirst][turn % 2];
            let rules = Rules::new(heights.next().unwrap(), overflow).unwrap();
            let mut teachers = Vec::new();
            for &set in FeatureSet::value_variants() {
                let weights: Vec<_> =
                    set.names().iter().map(|_| generator.random_range(-1.0..1.0)).collect();
                let teacher = Heuristic::new(set, &weights).unwrap();
                teachers.extend([teacher.clone().reduced(true), teacher]);
            }
            let data =
                Synthetic::new(rules, &samples::seeded(rules, 600, 2), &teachers, &mut generator);
            let blueprint =
                Blueprint::new("mlp:12".parse().unwrap(), Some(input), head, rules).unwrap();
            let mut case = Case::of(&blueprint, data, 0);
            case.labels = if turn == 1 { Labels::Hard } else { Labels::Soft };
            let mut engine = GpuEngine::new(gpu.clone(), &blueprint, case.state());
            let error = gradient_error(&case, &mut engine, case.examples.len());
            assert!(error < 1e-4, "{blueprint}: {error}");

            let agent =
                NetworkAgent::new(&blueprint, network::on_cpu(&blueprint, &case.parameters));
            let positions: Vec<_> = case.examples.iter().map(|example| example.position).collect();
            let rows = case.examples.iter().zip(agent.score(rules, &positions));
            let expected: Agreement =
                rows.map(|(example, scores)| Agreement::of(example, &scores, case.labels)).sum();
            let validator = Validator::new(gpu.clone(), &blueprint, case.data.packed(case.labels));
            let found = validator.sums(&case.parameters).unwrap();
            assert!(
                (found.rows, found.top1, found.top3)
                    == (expected.rows, expected.top1, expected.top3)
                    && (found.loss / expected.loss - 1.0).abs() < 1e-5,
                "{blueprint}: {found:?} against {expected:?}"
            );
        }
    }
}

#[test]
fn small_and_large_blocks_over_many_tiles_and_spans_give_the_same_gradient() {
    for busy in [THREADS_TO_FILL_A_CARD, THREADS_TO_FILL_A_CPU] {
        let Some(gpu) = gpu(busy) else { return };
        for (arch, samples) in [("mlp:261,135", 1030), ("resnet:37x2", 29)] {
            let case = Case::new(&blueprint(arch, None, Head::Policy, 4), 29, 0);
            let mut engine = GpuEngine::new(gpu.clone(), &case.blueprint, case.state());
            let error = gradient_error(&case, &mut engine, samples);
            assert!(error < 1e-4, "{arch} on {busy} threads: {error}");
        }
    }
}

#[test]
fn the_parts_of_a_batch_add_up_to_its_gradient() {
    let Some(gpu) = gpu(THREADS_TO_FILL_A_CPU) else { return };
    gpu.set_budget(300_000);
    for (arch, head) in [("resnet:7x3", Head::Policy), ("mlp:7x3", Head::Afterstate)] {
        let case = Case::new(&blueprint(arch, None, head, 5), 101, 0);
        let mut engine = Box::new(GpuEngine::new(gpu.clone(), &case.blueprint, case.state()));
        assert!(gradient_error(&case, &mut *engine, 101) < 1e-4);
        assert!(engine.profile().unwrap().parts > 2);
    }
}

#[test]
fn a_long_gradient_is_clipped_as_on_the_cpu_and_a_short_one_is_not() {
    let Some((device, gpu)) = device().zip(gpu(THREADS_TO_FILL_A_CPU)) else { return };
    // In several parts and spans, which must be added up before they are squared.
    gpu.set_budget(600_000);
    let case = Case::new(&blueprint("mlp:70,13", None, Head::Policy, 5), 31, 0);
    let length = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>().sqrt();
    let on_cpu = |descent| {
        case.gradient(&mut CpuEngine::new(&case.blueprint, case.state()), 999, false, descent)
            .unwrap()
    };
    let whole = length(&on_cpu(SGD));
    for (limit, left) in [(0.3, 0.3), (2.0, 1.0)] {
        let descent = Descent { clip_norm: Some(limit * whole), ..SGD };
        let mut engine = Box::new(GpuEngine::new(gpu.clone(), &case.blueprint, case.state()));
        let found = case.gradient(&mut *engine, 999, true, descent).unwrap();
        assert!((length(&found) / whole - left).abs() < 1e-4, "{} of {whole}", length(&found));
        assert!(parity::gradient_error(&case.blueprint, &on_cpu(descent), &found) < 1e-4);
        assert!(engine.profile().unwrap().parts > 1);

        let adam = Descent { optimizer: Optimizer::Adamw, ..descent };
        parity::check_run(&device, &case.blueprint, 40, adam).unwrap();
    }
}

#[test]
fn any_number_of_squares_is_totalled() {
    let Some(gpu) = gpu(THREADS_TO_FILL_A_CPU) else { return };
    for count in [1, 2, 65, Total::TERMS, 2 * Total::TERMS + 1] {
        let terms: Vec<_> = (1..=count).map(|term| (term % 5) as f32).collect();
        let found = gpu.enter(|| gpu.read(&total(&gpu, gpu.upload(terms.clone()))))().unwrap();
        assert_eq!(found, [terms.iter().sum::<f32>()]);
    }
}

#[test]
fn a_device_with_little_memory_takes_smaller_parts() {
    // The 1,024 channels of 17,000 boards take more than the device allows.
    let case = Case::new(&blueprint("mlp:1024", Some(Input::Steps), Head::Afterstate, 4), 500, 0);
    let small = || gpu(THREADS_TO_FILL_A_CPU).inspect(|gpu| gpu.refuse_buffers_over(20_000_000));
    let Some((first, second)) = small().zip(small()) else { return };
    let mut engine = Box::new(GpuEngine::new(first, &case.blueprint, case.state()));
    assert!(gradient_error(&case, &mut *engine, 500) < 1e-3);
    assert!(engine.profile().unwrap().parts > 2);

    let budget = second.budget();
    let validator = Validator::new(second.clone(), &case.blueprint, case.data.packed(case.labels));
    assert_eq!(validator.sums(&case.parameters).unwrap().rows as usize, case.examples.len());
    assert!(second.budget() < budget);
}

#[test]
fn no_thread_sums_more_than_1024_terms_of_a_batch() {
    let Some(gpu) = gpu(THREADS_TO_FILL_A_CARD) else { return };
    for arch in Architecture::of_each_family(32, 4).chain(Architecture::of_each_family(256, 2)) {
        for (head, height) in [(Head::Policy, 10), (Head::Policy, 24), (Head::Afterstate, 20)] {
            let network =
                Network::new(gpu.clone(), &blueprint(&arch.to_string(), None, head, height));
            let parts = network.parts(4096).unwrap();
            assert!(parts.longest_sum() <= 1024, "{arch} {head}: {parts:?}");
            assert!(16 * parts.partials <= 1 << 30, "{arch} {head}: {parts:?}");
        }
    }
}

#[test]
fn a_lost_device_and_a_lack_of_memory_each_give_one_line() {
    let Some(adapter) = device().and(Adapter::all().0.first()) else { return };
    let (gpu, raw) = adapter.open_another().unwrap();
    let gpu = Arc::new(gpu);
    let too_large = gpu.enter(|| gpu.read(&gpu.empty(1 << 40))()).unwrap_err().to_string();
    assert!(too_large.contains("ran out of memory") && gpu.shrink(), "{too_large}");

    let case = Case::new(&blueprint("mlp:7x3", None, Head::Policy, 5), 5, 0);
    let mut engine = GpuEngine::new(gpu.clone(), &case.blueprint, case.state());
    assert!(gradient_error(&case, &mut engine, 5) < 1e-4);
    let evaluator = GpuEvaluator::new(gpu.clone(), &case.blueprint, &case.parameters);
    let agent = NetworkAgent::new(&case.blueprint, Box::new(evaluator));
    raw.destroy();
    let play = || measure(&agent, "", case.blueprint.rules, &Default::default(), 0, &Silent);
    assert_eq!(Call::new().run(play).unwrap_err().kind(), ErrorKind::Device);
    let lost = case.gradient(&mut engine, 5, true, SGD).unwrap_err().to_string();
    assert!(lost.contains("was lost") && !gpu.shrink(), "{lost}");
    assert!(!(too_large + &lost).contains('\n'));
}
