//! A network as its players know it: a forward pass.

use super::{Mover, encoding::Sparse};
use crate::{Result, game::Board};

/// The boards that placements leave, with the boards that they were made on.
pub struct Afterstates {
    pub(super) parents: Vec<Board>,
    pub(super) boards: Vec<Board>,
    /// For each of `boards`, the inputs that are on after its own.
    pub(super) contexts: Vec<u64>,
    /// For each of `boards`, its index in `parents`. These never fall.
    pub(super) parent_of: Vec<u32>,
}

impl Afterstates {
    pub fn with_capacity(boards: usize) -> Self {
        Self {
            parents: Vec::new(),
            boards: Vec::with_capacity(boards),
            contexts: Vec::with_capacity(boards),
            parent_of: Vec::with_capacity(boards),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (Board, u64)> {
        self.boards.iter().copied().zip(self.contexts.iter().copied())
    }

    /// Makes `board` the parent of those pushed next.
    #[inline(always)]
    pub fn branch_from(&mut self, board: &Board) {
        if self.parents.last() != Some(board) {
            self.parents.push(*board);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, board: Board, context: u64) {
        self.boards.push(board);
        self.contexts.push(context);
        self.parent_of.push(self.parents.len() as u32 - 1);
    }
}

/// A network's forward pass over a batch. Agents, and so `eval`, `autopsy` and the hybrid, know a
/// network only by this.
pub trait Evaluator: Send + Sync {
    /// The outputs for each row of `inputs`, end to end.
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>>;

    /// How many games should advance together to keep it busy.
    fn games_at_once(&self) -> usize {
        48
    }

    /// The output for each afterstate, if it has a faster way than encoding each one. That may depend
    /// on the parent, but only in its rounding.
    #[doc(hidden)]
    fn forward_afterstates(&self, _afterstates: &Afterstates) -> Option<Vec<f32>> {
        None
    }

    /// The same network, if its device can also make the placements.
    #[doc(hidden)]
    fn mover(&self) -> Option<Box<dyn Mover>> {
        None
    }
}
