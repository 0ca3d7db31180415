//! The sizes that a family builds a network from.

use std::ops::Range;

use super::{FamilyOptions, Head, encoding::Input};
use crate::game::Rules;

/// The size of the network that a family is asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dimensions {
    /// The 32 of `gru:32x2`.
    pub width: usize,
    /// The 2 of `gru:32x2`.
    pub layers: usize,
    /// The inputs for one board. The last are the [pieces'](Self::piece_inputs).
    pub inputs: usize,
    /// 40 for a policy head, or 80 with hold, and otherwise 1.
    pub outputs: usize,
    /// The board's rows.
    pub height: usize,
    /// What it sees of the board.
    pub input: Input,
    /// What the outputs mean.
    pub head: Head,
    /// The rules that it is for.
    pub rules: Rules,
    /// Its family's own settings.
    pub options: FamilyOptions,
}

impl Dimensions {
    /// The inputs that follow the board's: a policy's piece, and the preview, the held piece and the bag
    /// where the rules have them.
    pub fn piece_inputs(self) -> Range<usize> {
        self.input.width(self.height as u32)..self.inputs
    }
}
