//! What minolab puts around a network that has an engine of its own: a check of its outputs, and for
//! a risk or a points head the first guess, so that it has only the difference to learn.

use super::{Batch, Engine, State, Update};
use crate::{
    Result,
    error::require,
    network::{Dimensions, Evaluator, Sparse},
};

/// The weight of each input, and the bias.
type Guess = (Vec<f32>, f32);

fn guess((weights, bias): &Guess, on: &[u16]) -> f32 {
    bias + on.iter().map(|&input| weights[usize::from(input)]).sum::<f32>()
}

pub(super) struct Playing {
    evaluator: Box<dyn Evaluator>,
    family: &'static str,
    outputs: usize,
    first_guess: Option<Guess>,
}

impl Playing {
    pub fn new(evaluator: Box<dyn Evaluator>, family: &'static str, size: Dimensions) -> Self {
        Self { evaluator, family, outputs: size.outputs, first_guess: size.first_guess() }
    }
}

impl Evaluator for Playing {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        let (mut outputs, boards) = (self.evaluator.forward(inputs)?, inputs.len());
        require!(
            outputs.len() == boards * self.outputs,
            "{} gave {} outputs for {boards} boards, and each needs {}",
            self.family,
            outputs.len(),
            self.outputs
        );
        if let Some(first) = &self.first_guess {
            outputs.iter_mut().zip(inputs.rows()).for_each(|(risk, on)| *risk += guess(first, on));
        }
        Ok(outputs)
    }

    fn games_at_once(&self) -> usize {
        self.evaluator.games_at_once()
    }
}

pub(super) struct Training {
    engine: Box<dyn Engine>,
    first_guess: Option<Guess>,
}

impl Training {
    pub fn new(engine: Box<dyn Engine>, size: Dimensions) -> Self {
        Self { engine, first_guess: size.first_guess() }
    }
}

impl Engine for Training {
    fn step(&mut self, mut batch: Batch, update: Update) -> Result<()> {
        if let Some(first) = &self.first_guess {
            batch.subtract(|on| guess(first, on));
        }
        self.engine.step(batch, update)
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.engine.take_loss()
    }

    fn state(&self) -> Result<State> {
        self.engine.state()
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        self.engine.parameters()
    }

    fn wait(&self) -> Result<()> {
        self.engine.wait()
    }

    fn steps_between_reads(&self) -> u64 {
        self.engine.steps_between_reads().max(1)
    }
}
