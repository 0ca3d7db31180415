//! A small network and its data, on which two engines can take the same steps.

use rand::RngExt;

use crate::{
    Result,
    dataset::{Example, Labels, Synthetic},
    engine::{Batches, Content, Descent, Engine, MIRRORED, Optimizer, Schedule, State},
    game::{Afterstate, Purpose},
    heuristic::published,
    network::{Blueprint, Head, Model},
};

const STEPS: u64 = 10;
/// After one such step, the first moment is the gradient itself.
pub(crate) const SGD: Descent =
    Descent { optimizer: Optimizer::Sgd, momentum: 0.0, ..Descent::plain(0.1) };

/// A network with random parameters, and rows to teach it.
pub(crate) struct Case {
    pub blueprint: Blueprint,
    pub parameters: Vec<f32>,
    pub data: Synthetic,
    pub examples: Vec<Example>,
    pub labels: Labels,
    /// For a head that fits a quantity.
    targets: Vec<(Afterstate, f32)>,
}

impl Case {
    pub fn new(blueprint: &Blueprint, rows: usize, seed: u64) -> Self {
        let mut generator = Purpose::Probe.stream(seed, 0);
        let positions = Synthetic::positions(blueprint.rules, rows, &mut generator);
        let teachers = ["dt10", "thesis", "thesis-reduced"]
            .map(|name| published(name).expect("it is built in"));
        let data = Synthetic::new(blueprint.rules, &positions, &teachers, &mut generator);
        Self::of(blueprint, data, seed)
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
            |example: &Example| (example.position.afterstate(), generator.random_range(-1.0..3.0));
        let targets = examples.iter().map(target).collect();
        let (blueprint, labels) = (blueprint.clone(), Labels::Margin);
        Self { blueprint, parameters, data, examples, labels, targets }
    }

    pub fn state(&self) -> State {
        State::new(self.parameters.clone()).of(&self.blueprint)
    }

    /// `steps` batches of `samples`, which go round the rows from `first` and mirror every third.
    pub fn batches(&self, first: usize, samples: usize, steps: u64, raw: bool) -> Batches {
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
        for (batch, update) in self.batches(0, samples, 1, raw).each(vec![descent.at(0, 1)]) {
            engine.step(batch, update)?;
        }
        Ok(engine.state()?.into_buffers().first)
    }

    /// The first gradient, then the change that all [`STEPS`] make to the parameters, and their loss.
    pub fn train(
        &self,
        engine: &mut dyn Engine,
        samples: usize,
        raw: bool,
    ) -> Result<[Vec<f32>; 3]> {
        // An afterstate head's last bias has no gradient but rounding, which Adam would follow.
        let optimizer =
            if self.blueprint.head == Head::Afterstate { Optimizer::Sgd } else { Optimizer::Adamw };
        let descent = Descent {
            optimizer,
            schedule: Schedule::Linear,
            later_share: 0.5,
            weight_decay: 0.1,
            ..Descent::plain(0.002)
        };
        let mut gradient = Vec::new();
        let at_once = if raw { STEPS / 2 } else { 1 };
        for first in (0..STEPS).step_by(at_once as usize) {
            let updates = (first..first + at_once).map(|step| descent.at(step, STEPS)).collect();
            let batches = self.batches(first as usize * samples, samples, at_once, raw);
            for (batch, update) in batches.each(updates) {
                engine.step(batch, update)?;
                if update.step == 0 {
                    gradient = engine.state()?.into_buffers().first;
                }
            }
        }
        let change =
            engine.parameters()?.iter().zip(&self.parameters).map(|(new, old)| new - old).collect();
        Ok([gradient, change, vec![engine.take_loss()? as f32]])
    }
}
