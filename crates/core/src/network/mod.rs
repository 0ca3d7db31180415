//! Networks as data: encodings, architectures, the model file and fast inference on the CPU.
//! Nothing here uses Burn.

mod arch;
mod blueprint;
mod cpu;
mod encoding;
mod io;
mod model;
mod program;
mod stages;

pub use arch::Architecture;
pub(crate) use blueprint::Blueprint;
pub use blueprint::Head;
pub(crate) use cpu::{kernels, on_cpu, snap};
pub use encoding::Input;
pub(crate) use encoding::Sparse;
pub(crate) use io::MODEL_FILE;
pub(crate) use model::{Model, Risk, Shortlist};
pub(crate) use program::{Layer, Op, Program, Shape, Value};
pub(crate) use stages::{Stage, Work};

use crate::game::Board;

/// The boards that placements leave, with the boards that they were made on.
pub(crate) struct Afterstates {
    parents: Vec<Board>,
    boards: Vec<Board>,
    /// For each of `boards`, its index in `parents`. These never fall.
    parent_of: Vec<u32>,
}

impl Afterstates {
    pub fn with_capacity(boards: usize) -> Self {
        Self {
            parents: Vec::new(),
            boards: Vec::with_capacity(boards),
            parent_of: Vec::with_capacity(boards),
        }
    }

    /// Makes `board` the parent of those pushed next.
    #[inline(always)]
    pub fn branch_from(&mut self, board: &Board) {
        if self.parents.last() != Some(board) {
            self.parents.push(*board);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, board: Board) {
        self.boards.push(board);
        self.parent_of.push(self.parents.len() as u32 - 1);
    }
}

/// A network's forward pass over a batch.
pub(crate) trait Evaluator: Send + Sync {
    /// The outputs for each row of `inputs`, end to end.
    fn forward(&self, inputs: &Sparse) -> Vec<f32>;

    /// The output for each afterstate. It may depend on the parent, but only in its rounding.
    fn forward_afterstates(&self, blueprint: &Blueprint, afterstates: &Afterstates) -> Vec<f32> {
        self.forward(&blueprint.encode_boards(&afterstates.boards))
    }

    /// How many games should advance together to keep it busy.
    fn games_at_once(&self) -> usize {
        48
    }
}
