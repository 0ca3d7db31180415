//! A model that is ready to run.

use super::{
    Blueprint, Evaluator, Head, Model,
    arch::Architecture,
    encoding::{Encoder, Input},
    on_cpu,
};
use crate::{
    Result,
    game::{Position, Rules},
};

/// A trained network, run on the CPU. To play with one, load it as a
/// [`Player`](crate::agent::Player) instead.
pub struct Network {
    blueprint: Blueprint,
    evaluator: Box<dyn Evaluator>,
}

impl Network {
    /// Readies `model` to run.
    pub fn of(model: Model) -> Self {
        Self { evaluator: on_cpu(&model.blueprint, &model.parameters), blueprint: model.blueprint }
    }

    /// Its hidden layers.
    pub fn architecture(&self) -> &Architecture {
        &self.blueprint.arch
    }

    /// What it sees of the board.
    pub fn input(&self) -> Input {
        self.blueprint.input
    }

    /// What its outputs mean.
    pub fn head(&self) -> Head {
        self.blueprint.head
    }

    /// The rules that it was trained under.
    pub fn rules(&self) -> Rules {
        self.blueprint.rules
    }

    /// The outputs for one position: 40 for a policy, or 80 with hold, and otherwise 1.
    pub fn outputs(&self) -> usize {
        self.blueprint.outputs()
    }

    /// What makes its inputs, as its ONNX export takes them.
    pub fn encoder(&self) -> Encoder {
        Encoder::new(self.input(), self.rules()).for_head(self.head())
    }

    /// Its raw outputs for each position, end to end. Only a policy looks at the piece, and it does
    /// not mask the actions that lose. Fails on a board that is higher than its rules allow.
    pub fn run(&self, positions: &[Position]) -> Result<Vec<f32>> {
        positions.iter().try_for_each(|position| self.rules().check(&position.board))?;
        self.evaluator.forward(&self.blueprint.encode_positions(positions))
    }
}
