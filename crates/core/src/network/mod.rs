//! Networks as data: encodings, architectures, the model file and fast inference on the CPU.

mod arch;
mod blueprint;
mod cpu;
mod encoding;
mod first_weights;
mod io;
mod loaded;
mod model;
mod mover;
mod program;
mod stages;
mod warm_start;

pub use arch::Architecture;
#[doc(hidden)]
pub use arch::{Builder, Family};
#[doc(hidden)]
pub use blueprint::Blueprint;
pub use blueprint::Head;
#[doc(hidden)]
pub use cpu::{Backprop, on_cpu, quantize};
#[doc(hidden)]
pub use encoding::Sparse;
pub use encoding::{Encoder, Input};
pub use first_weights::FirstWeights;
#[doc(hidden)]
pub use io::MODEL_FILE;
pub use loaded::Network;
#[doc(hidden)]
pub use model::{Model, Risk, Shortlist};
#[doc(hidden)]
pub use mover::{Move, Mover};
#[doc(hidden)]
pub use program::Op;
#[doc(hidden)]
pub use program::{Layer, LayerKind, NORM_EPSILON, Plane, Program, Shape, Value};
#[doc(hidden)]
pub use stages::{Stage, Work};

use crate::{Result, game::Board};

/// The boards that placements leave, with the boards that they were made on.
#[doc(hidden)]
pub struct Afterstates {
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
#[doc(hidden)]
pub trait Evaluator: Send + Sync {
    /// The outputs for each row of `inputs`, end to end.
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>>;

    /// The output for each afterstate. It may depend on the parent, but only in its rounding.
    fn forward_afterstates(
        &self,
        blueprint: &Blueprint,
        afterstates: &Afterstates,
    ) -> Result<Vec<f32>> {
        self.forward(&blueprint.encode_boards(&afterstates.boards))
    }

    /// How many games should advance together to keep it busy.
    fn games_at_once(&self) -> usize {
        48
    }

    /// The same network, if its device can also make the placements.
    fn mover(&self) -> Option<Box<dyn Mover>> {
        None
    }
}
