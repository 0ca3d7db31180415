//! Checking a device against the CPU. Some GPU drivers give wrong sums and no error.

use rand::RngExt;
use serde::Serialize;

use super::{
    Device, Optimizer, Schedule,
    batch::{Batch, Chunk, MASKED, chunk_size, targets_per_sample},
    engine::{Engine, Host, Resident},
    evaluator::DeviceEvaluator,
    optimizer::{Descent, State},
};
use crate::{
    Result,
    error::failure,
    game::{Board, Overflow, Purpose, Rules, deal},
    network::{self, Blueprint, Evaluator, Head, Model},
};

/// The largest difference that rounding explains, as a share of the largest value.
const TOLERANCE: f32 = 1e-3;

/// How far a device's results for one network are from the CPU's.
#[derive(Debug, Serialize)]
pub(crate) struct Parity {
    pub network: String,
    pub output_error: f32,
    pub gradient_error: f32,
    pub matches: bool,
}

/// Compares an MLP, a CNN and a risk network.
pub(crate) fn check_parity(device: &Device) -> Result<Vec<Parity>> {
    let networks =
        [("mlp:16x2", Head::Policy), ("resnet:8x2", Head::Policy), ("mlp:16x1", Head::Risk)];
    networks.into_iter().map(|(arch, head)| compare(device, &small(arch, head)?, 16, 0)).collect()
}

/// The quick check that `auto` makes.
pub(super) fn probe(device: &Device) -> Result<()> {
    match compare(device, &small("mlp:16x2", Head::Policy)?, 16, 0)? {
        parity if parity.matches => Ok(()),
        _ => Err(failure!("{device} does not give the CPU's outputs and gradients")),
    }
}

fn small(arch: &str, head: Head) -> Result<Blueprint> {
    Blueprint::new(arch.parse()?, None, head, Rules::new(6, Overflow::FitFirst)?)
}

/// Random play's boards, with random targets.
fn sample_batch(blueprint: &Blueprint, samples: usize, seed: u64) -> Batch {
    let mut generator = Purpose::Probe.stream(seed, 0);
    let per_sample = targets_per_sample(blueprint.head);
    let mut board = Board::EMPTY;
    let mut chunk = |samples: usize| {
        let rows = (0..samples * per_sample / blueprint.outputs()).map(|_| {
            let piece = deal(board, &mut generator).piece;
            let placement =
                piece.placements().iter().nth(generator.random_range(0..piece.placements().len()));
            board = placement
                .and_then(|placement| blueprint.rules.land(&board, piece, placement))
                .map_or(Board::EMPTY, |landing| landing.board);
            Some((board, piece))
        });
        let inputs = blueprint.encode(rows);
        let target = |i| match blueprint.head {
            Head::Risk | Head::Value => generator.random_range(-8.0..0.0),
            _ if i % 3 == 2 => MASKED,
            _ => generator.random_range(0.0..0.08),
        };
        Chunk { inputs, targets: (0..samples * per_sample).map(target).collect() }
    };
    let size = chunk_size(blueprint);
    Batch {
        chunks: (0..samples).step_by(size).map(|start| chunk(size.min(samples - start))).collect(),
        samples,
    }
}

/// Sets the device's tensor code against the CPU's fast inference and its own engine.
fn compare(device: &Device, blueprint: &Blueprint, samples: usize, seed: u64) -> Result<Parity> {
    let mut parameters = Model::random(blueprint.clone(), seed).parameters;
    // Biases start at 0, which would hide a mistake in them.
    let mut generator = Purpose::Probe.stream(seed, 1);
    parameters.iter_mut().for_each(|parameter| *parameter += generator.random_range(-0.05..0.05));
    let batch = sample_batch(blueprint, samples, seed);
    // After one step of SGD, the first moment is the gradient.
    let gradient = |engine: &mut dyn Engine| {
        engine.step(
            &batch,
            Descent {
                optimizer: Optimizer::Sgd,
                schedule: Schedule::Constant,
                rate: 0.1,
                momentum: 0.0,
                weight_decay: 0.0,
            }
            .at(0, 1),
        );
        engine.state().first
    };
    device.run(|| {
        let inputs = &batch.chunks[0].inputs;
        let output_error = error(
            &network::on_cpu(blueprint, &parameters).forward(inputs),
            &DeviceEvaluator::new(device, blueprint, &parameters).forward(inputs),
        );
        let state = State::new(parameters.clone());
        let (expected, found) = (
            gradient(&mut Host::new(blueprint, state.clone())),
            gradient(&mut Resident::new(device, blueprint, state)),
        );
        // Layer by layer, so that a large gradient in one does not hide a wrong one in another.
        let ranges =
            blueprint.program().layers.into_iter().flat_map(|layer| [layer.weights, layer.bias]);
        let gradient_error = ranges
            .filter(|range| range.len() > 1)
            .map(|range| error(&expected[range.clone()], &found[range]))
            .fold(0.0, f32::max);
        Ok(Parity {
            network: blueprint.to_string(),
            output_error,
            gradient_error,
            matches: output_error.max(gradient_error) < TOLERANCE,
        })
    })
}

/// The largest difference over the largest value; the largest float if anything is not a number.
fn error(expected: &[f32], found: &[f32]) -> f32 {
    let scale = expected.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
    let errors = expected.iter().zip(found).map(|(a, b)| ((a - b).abs() / scale).min(f32::MAX));
    errors.fold(if expected.len() == found.len() { 0.0 } else { f32::MAX }, f32::max)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{game::samples, network::Input};

    #[test]
    fn nan_and_wrong_values_do_not_pass() {
        assert!(error(&[1.0, 2.0], &[1.0, f32::NAN]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.01, 2.0]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.0]) > TOLERANCE);
    }

    proptest! {
        #![proptest_config(samples::config(3))]
        #[test]
        fn fast_inference_and_gradients_equal_burns(width in 5usize..90, channels in 3usize..20, height in 4u32..=24, samples in 1usize..30, seed: u64) {
            let rules = Rules::new(height, Overflow::FitFirst).unwrap();
            let mlps = [Input::Cells, Input::HeightsHoles, Input::Steps, Input::Patterns].map(|input| (format!("mlp:{width},21,70"), input));
            let others = [format!("mlp:{width}"), format!("cnn:{channels}x2"), format!("resnet:{channels}x3")].map(|arch| (arch, Input::Cells));
            for (arch, input) in mlps.into_iter().chain(others) {
                for head in [Head::Policy, Head::Afterstate, Head::Risk, Head::Value] {
                    let blueprint = Blueprint::new(arch.parse().unwrap(), Some(input), head, rules).unwrap();
                    let samples = if chunk_size(&blueprint) == 1 { 2 } else { samples };
                    let parity = compare(&Device::cpu(), &blueprint, samples, seed).unwrap();
                    prop_assert!(parity.matches, "{parity:?}");
                }
            }
        }
    }
}
