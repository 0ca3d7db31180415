//! Checking a device against the CPU. Some GPU drivers give wrong sums and no error.

use rand::RngExt;
use serde::Serialize;

use super::{
    Device, EngineChoice, Optimizer, Schedule,
    batch::{Batches, Content, MIRRORED},
    device::Kind,
    engine::{self, Engine, Host},
    optimizer::{Descent, State},
};
use crate::{
    Result,
    agent::{Agent, NetworkAgent, Scores},
    dataset::{Example, Labels, Synthetic},
    error::failure,
    game::{ACTIONS, Board, Overflow, Position, Purpose, Rules},
    heuristic::published,
    network::{self, Architecture, Blueprint, Head, Model},
};

/// The largest difference that rounding explains, as a share of the values' size.
pub(super) const TOLERANCE: f32 = 1e-3;
/// The same where rounding is magnified: in a large network it turns a few ReLUs on or off, and
/// Adam takes whole steps along gradients that are nearly 0.
const LOOSE_TOLERANCE: f32 = 2e-2;
const STEPS: u64 = 10;
/// After one such step, the first moment is the gradient itself.
pub(super) const SGD: Descent = Descent {
    optimizer: Optimizer::Sgd,
    schedule: Schedule::Constant,
    rate: 0.1,
    later_share: 1.0,
    momentum: 0.0,
    weight_decay: 0.0,
    clip_norm: None,
};

/// How far a device's results for one network are from the CPU's.
#[derive(Debug, Serialize)]
pub(crate) struct Parity {
    pub network: String,
    /// In its outputs, and in its scores of placements.
    pub output_error: f32,
    pub gradient_error: f32,
    /// In the change that ten steps make to the parameters, and in their loss.
    pub steps_error: f32,
    /// In the log risks that self-play finds, for a risk network on a wgpu device.
    pub backup_error: Option<f32>,
    pub matches: bool,
}

/// Compares a network of each family, and an MLP with each other kind of head, at odd widths.
pub(crate) fn check_parity(device: &Device) -> Result<Vec<Parity>> {
    let mlp = "mlp:70,13".parse::<Architecture>()?;
    let networks = Architecture::of_each_family(9, 2).map(|arch| (arch, Head::Policy));
    let networks = networks.chain([(mlp.clone(), Head::Afterstate), (mlp, Head::Risk)]);
    networks.map(|(arch, head)| compare(device, &small(arch, head)?, 37, 0)).collect()
}

/// The quick check by which `auto` passes over a faulty card.
pub(super) fn probe(device: &Device) -> Result<()> {
    match compare(device, &small("mlp:9x2".parse()?, Head::Policy)?, 37, 0)? {
        parity if parity.matches => Ok(()),
        _ => Err(failure!("{device} does not give the CPU's outputs and gradients")),
    }
}

/// Checks one step of a run's own kernels, at its own batch size, and a risk network's backups.
///
/// The batch repeats a few rows, so that the CPU's side is quick however large it is.
pub(super) fn check_run(
    device: &Device,
    blueprint: &Blueprint,
    batch: usize,
    descent: Descent,
) -> Result<()> {
    let rows = batch.min(if blueprint.head == Head::Afterstate { 5 } else { 31 });
    let Some(device) = &to_check(device) else { return Ok(()) };
    if !blueprint.arch.has_kernels() {
        return check_outputs(device, blueprint, rows);
    }
    let agrees = |seed| {
        let case = Case::new(blueprint, rows, seed);
        let on_cpu =
            |samples| case.gradient(&mut Host::new(blueprint, case.state()), samples, false, SGD);
        let mut expected = on_cpu(rows)?;
        let left = batch % rows;
        if left > 0 {
            let share = left as f32 / batch as f32;
            expected
                .iter_mut()
                .zip(on_cpu(left)?)
                .for_each(|(all, own)| *all += share * (own - *all));
        }
        // Only the whole batch's gradient may be clipped.
        let expected = case.first_moment(&expected, descent);
        let mut engine = engine::start(device, blueprint, case.state())?;
        let found = case.gradient(&mut *engine, batch, device.has_gpu_kernels(), descent)?;
        Ok(gradient_error(blueprint, &expected, &found) < LOOSE_TOLERANCE)
    };
    // A fault fails on any data, and a ReLU on the edge does not.
    let wrong = if !device.run(|| Ok(agrees(0)? || agrees(1)?))? {
        "gradient"
    } else if device.run(|| device.backup_error(blueprint))?.is_some_and(|error| error >= TOLERANCE)
    {
        "backups"
    } else {
        return Ok(());
    };
    Err(failure!("{device} does not give the CPU's {wrong} for {blueprint}; use another --device"))
}

/// Checks a module's outputs. Its gradients may rightly differ, since each device draws its own dropout.
fn check_outputs(device: &Device, blueprint: &Blueprint, rows: usize) -> Result<()> {
    let parameters = Model::random(blueprint.clone(), 0).parameters;
    let positions = Synthetic::positions(blueprint.rules, rows, &mut Purpose::Probe.stream(0, 0));
    let inputs = blueprint.encode_positions(&positions);
    let expected = network::on_cpu(blueprint, &parameters).forward(&inputs)?;
    let found = device.run(|| device.own_evaluator(blueprint, &parameters)?.forward(&inputs))?;
    match error(&expected, &found) < TOLERANCE {
        true => Ok(()),
        false => Err(failure!(
            "{device} does not give the CPU's outputs for {blueprint}; use another --device"
        )),
    }
}

/// What is set against the CPU's kernels: `device`, or Burn if `device` is those kernels.
fn to_check(device: &Device) -> Option<Device> {
    let is_standard = device.kind == Kind::Cpu && device.engine() == EngineChoice::Kernels;
    if is_standard { Device::twin() } else { Some(device.clone()) }
}

fn small(arch: Architecture, head: Head) -> Result<Blueprint> {
    Blueprint::new(arch, None, head, Rules::new(6, Overflow::FitFirst)?)
}

/// A network with random parameters, and rows to teach it.
pub(super) struct Case {
    pub blueprint: Blueprint,
    pub parameters: Vec<f32>,
    pub data: Synthetic,
    pub examples: Vec<Example>,
    pub labels: Labels,
    /// For a head that fits a quantity.
    targets: Vec<(Board, f32)>,
}

impl Case {
    pub fn new(blueprint: &Blueprint, rows: usize, seed: u64) -> Self {
        let mut generator = Purpose::Probe.stream(seed, 0);
        let positions = Synthetic::positions(blueprint.rules, rows, &mut generator);
        let teachers = ["dt10", "thesis", "thesis-reduced"]
            .map(|name| published(name).expect("it is built in"));
        Self::of(
            blueprint,
            Synthetic::new(blueprint.rules, &positions, &teachers, &mut generator),
            seed,
        )
    }

    pub fn of(blueprint: &Blueprint, data: Synthetic, seed: u64) -> Self {
        let mut generator = Purpose::Probe.stream(seed, 1);
        let mut parameters = Model::random(blueprint.clone(), seed).parameters;
        // Biases start at 0, which would hide a mistake in them.
        for layer in blueprint.program().layers {
            parameters[layer.bias].fill_with(|| generator.random_range(-0.05..0.05));
        }
        let examples = data.examples();
        let target =
            |example: &Example| (example.position.board, generator.random_range(-1.0..3.0));
        let targets = examples.iter().map(target).collect();
        Self {
            blueprint: blueprint.clone(),
            parameters,
            data,
            examples,
            labels: Labels::Soft,
            targets,
        }
    }

    pub fn state(&self) -> State<Vec<f32>> {
        State::new(self.parameters.clone())
    }

    /// `steps` batches of `samples`, which go round the rows from `first` and mirror every third.
    fn batches(&self, first: usize, samples: usize, steps: u64, raw: bool) -> Batches {
        let rows = (first..).take(samples * steps as usize).map(|row| row % self.examples.len());
        if self.blueprint.head.is_quantity() {
            let rows: Vec<_> = rows.map(|row| self.targets[row]).collect();
            Batches { steps, samples, ..Batches::of_targets(&self.blueprint, &rows, raw) }
        } else if raw {
            let picks =
                rows.map(|row| row as u32 | if row % 3 == 1 { MIRRORED } else { 0 }).collect();
            let content = Content::Raw { rows: Some(self.data.packed(self.labels)), picks };
            Batches { steps, samples, content }
        } else {
            let (examples, flips): (Vec<_>, Vec<_>) =
                rows.map(|row| (self.examples[row].clone(), row % 3 == 1)).unzip();
            Batches::of_examples(&self.blueprint, self.labels, &examples, &flips)
        }
    }

    /// The first moment after one step, which is in proportion to the gradient.
    pub fn gradient(
        &self,
        engine: &mut dyn Engine,
        samples: usize,
        raw: bool,
        descent: Descent,
    ) -> Result<Vec<f32>> {
        engine.load(self.batches(0, samples, 1, raw), vec![descent.at(0, 1)])?;
        engine.step()?;
        Ok(engine.state()?.first)
    }

    /// The first moment after one step down `gradient`.
    fn first_moment(&self, gradient: &[f32], descent: Descent) -> Vec<f32> {
        let (update, State { mut parameters, mut first, mut second }) =
            (descent.at(0, 1), self.state());
        let scale = update.clipping(gradient.iter().map(|&term| f64::from(term).powi(2)).sum());
        let state =
            State { parameters: &mut parameters[..], first: &mut first, second: &mut second };
        update.fused(state, gradient, scale);
        first
    }

    /// The first gradient, then the change that all [`STEPS`] make to the parameters, and their loss.
    fn train(&self, engine: &mut dyn Engine, samples: usize, raw: bool) -> Result<[Vec<f32>; 3]> {
        // An afterstate head's last bias has no gradient but rounding, which Adam would follow.
        let optimizer =
            if self.blueprint.head == Head::Afterstate { Optimizer::Sgd } else { Optimizer::Adamw };
        let descent = Descent {
            optimizer,
            schedule: Schedule::Linear,
            rate: 0.002,
            later_share: 0.5,
            momentum: 0.9,
            weight_decay: 0.1,
            clip_norm: None,
        };
        let mut gradient = Vec::new();
        let at_once = if raw { STEPS / 2 } else { 1 };
        for step in 0..STEPS {
            if step % at_once == 0 {
                let updates = (step..step + at_once).map(|step| descent.at(step, STEPS)).collect();
                engine
                    .load(self.batches(step as usize * samples, samples, at_once, raw), updates)?;
            }
            engine.step()?;
            if step == 0 {
                gradient = engine.state()?.first;
            }
        }
        let change =
            engine.parameters()?.iter().zip(&self.parameters).map(|(new, old)| new - old).collect();
        Ok([gradient, change, vec![engine.take_loss()? as f32]])
    }
}

/// Sets a device against the CPU's fast paths.
pub(super) fn compare(
    device: &Device,
    blueprint: &Blueprint,
    samples: usize,
    seed: u64,
) -> Result<Parity> {
    let device =
        &to_check(device).ok_or_else(|| failure!("this build has no Burn to check it against"))?;
    let case = Case::new(blueprint, 3 * samples + 1, seed);
    let rows =
        case.examples.iter().map(|example| Some((example.position.board, example.position.piece)));
    let inputs = blueprint.encode(rows);
    device.run(|| {
        let (ours, theirs) = (
            network::on_cpu(blueprint, &case.parameters),
            device.own_evaluator(blueprint, &case.parameters)?,
        );
        let output_error = error(&ours.forward(&inputs)?, &theirs.forward(&inputs)?);
        let [ours, theirs] = [ours, theirs].map(|own| NetworkAgent::new(blueprint, own));
        let few: Vec<_> = case.examples.iter().take(9).map(|example| example.position).collect();
        let output_error = output_error.max(score_error(&ours, &theirs, blueprint.rules, &few)?);
        let backup_error = device.backup_error(blueprint)?;
        let mut other = engine::start(device, blueprint, case.state())?;
        let expected = case.train(&mut Host::new(blueprint, case.state()), samples, false)?;
        let found = case.train(&mut *other, samples, device.has_gpu_kernels())?;
        let gradient_error = gradient_error(blueprint, &expected[0], &found[0]);
        let steps_error = error(&expected[1], &found[1]).max(error(&expected[2], &found[2]));
        Ok(Parity {
            network: blueprint.to_string(),
            output_error,
            gradient_error,
            steps_error,
            backup_error,
            matches: output_error.max(gradient_error).max(backup_error.unwrap_or(0.0)) < TOLERANCE
                && steps_error < LOOSE_TOLERANCE,
        })
    })
}

/// The [`error`] of one agent's scores from another's; the largest float if they score other placements.
pub(super) fn score_error(
    expected: &dyn Agent,
    found: &dyn Agent,
    rules: Rules,
    positions: &[Position],
) -> Result<f32> {
    let scores = |agent: &dyn Agent| -> Vec<f32> {
        agent
            .score(rules, positions)
            .into_iter()
            .flat_map(<[f32; ACTIONS] as From<Scores>>::from)
            .collect()
    };
    let pairs = scores(expected).into_iter().zip(scores(found));
    let (ours, theirs): (Vec<_>, Vec<_>) =
        pairs.filter(|&pair| pair != (f32::NEG_INFINITY, f32::NEG_INFINITY)).unzip();
    expected.status().and(found.status()).map(|()| error(&ours, &theirs))
}

/// The worst layer's error, so that a large gradient in one does not hide a wrong one in another.
pub(super) fn gradient_error(blueprint: &Blueprint, expected: &[f32], found: &[f32]) -> f32 {
    let ranges =
        blueprint.program().layers.into_iter().flat_map(|layer| [layer.weights, layer.bias]);
    // A lone bias may have no gradient but rounding.
    let errors = ranges
        .filter(|range| range.len() > 1)
        .map(|range| error(&expected[range.clone()], &found[range]));
    errors.fold(0.0, f32::max)
}

/// The length of the difference over that of `expected`; the largest float if that is no number.
pub(super) fn error(expected: &[f32], found: &[f32]) -> f32 {
    let length = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
    };
    let difference = length(&mut expected.iter().zip(found).map(|(a, b)| a - b));
    let share = difference / length(&mut expected.iter().copied()).max(1e-7);
    if expected.len() == found.len() { (share as f32).min(f32::MAX) } else { f32::MAX }
}

#[cfg(test)]
mod tests {
    #[cfg(feature = "burn")]
    use proptest::prelude::*;

    use super::*;
    #[cfg(feature = "burn")]
    use crate::{network::Input, samples};

    #[test]
    fn nan_and_wrong_values_do_not_pass() {
        assert!(error(&[1.0, 2.0], &[1.0, f32::NAN]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.01, 2.0]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.0]) > TOLERANCE);
    }

    #[cfg(feature = "burn")]
    proptest! {
        #![proptest_config(samples::config(3))]
        #[test]
        fn fast_inference_and_gradients_equal_burns(width in 5usize..90, channels in 3usize..20, height in 4u32..=24, samples in 1usize..30, seed: u64) {
            let rules = Rules::new(height, Overflow::FitFirst).unwrap();
            let mlps = [Input::Cells, Input::HeightsHoles, Input::Steps, Input::Patterns, Input::Columns, Input::PatternsRows, Input::PatternsShapes].map(|input| (format!("mlp:{width},21,70").parse().unwrap(), Some(input)));
            let others = Architecture::of_each_family(channels, 3).chain(Architecture::of_each_family(channels, 1));
            for (arch, input) in mlps.into_iter().chain(others.map(|arch| (arch, None))) {
                for head in [Head::Policy, Head::Afterstate, Head::Risk, Head::Value] {
                    let blueprint = Blueprint::new(arch.clone(), input, head, rules).unwrap();
                    let samples = if arch.is_convolutional() && head == Head::Afterstate { 1 } else { samples };
                    let parity = compare(&Device::cpu(), &blueprint, samples, seed).unwrap();
                    prop_assert!(parity.matches, "{parity:?}");
                }
            }
        }
    }
}
