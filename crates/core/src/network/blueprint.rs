//! A network's full shape.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Architecture, Input, Sparse, encoding::patterns::Layout};
use crate::{
    Result,
    error::require,
    game::{ACTIONS, Board, MAX_PLACEMENTS, Piece, Position, Rules, WIDTH},
    settings::display_as_flag,
};

pub(super) const MAX_PARAMETERS: usize = 100_000_000;

/// What a network's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Head {
    /// From the board and the piece, a logit for each of the 40 actions.
    Policy,
    /// From the board that a placement leaves, that placement's logit.
    Afterstate,
    /// From a board, the logarithm of the discounted chance of losing. `improve` trains these.
    #[cfg_attr(feature = "clap", value(hide = true))]
    Risk,
    /// From a board, the discounted lines to come. Q-learning and SARSA train these.
    #[cfg_attr(feature = "clap", value(hide = true))]
    Value,
}

display_as_flag!(Head);

impl Head {
    /// Whether its one output is a quantity to be fitted, and not a logit.
    #[doc(hidden)]
    pub fn is_quantity(self) -> bool {
        matches!(self, Self::Risk | Self::Value)
    }
}

/// All that fixes a network's shape and the meaning of its inputs and outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Blueprint {
    pub arch: Architecture,
    pub input: Input,
    pub head: Head,
    pub rules: Rules,
}

impl Blueprint {
    /// `input` defaults to the usual one for the architecture and head.
    pub fn new(arch: Architecture, input: Option<Input>, head: Head, rules: Rules) -> Result<Self> {
        let input = input.or(arch.only_input()).unwrap_or(match head {
            Head::Risk | Head::Value => Input::Patterns,
            _ => Input::HeightsHoles,
        });
        let blueprint = Self { arch, input, head, rules };
        blueprint.check()?;
        Ok(blueprint)
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { arch, input, .. } = self;
        self.rules.check_plain("a network's training")?;
        let only = arch.only_input().unwrap_or(*input);
        require!(
            only == *input,
            "{arch} makes its grid from --input {only}, and cannot take {input}; mlp and resmlp take any input"
        );
        self.builder().map(|builder| builder.tensors(self)).transpose()?;
        let count = self.parameter_count();
        require!(
            count <= MAX_PARAMETERS,
            "{arch} would have {count} parameters; the limit is {MAX_PARAMETERS}"
        );
        Ok(())
    }

    pub fn height(&self) -> usize {
        self.rules.height() as usize
    }

    /// The number of inputs: the board's, then one for each piece if the head is a policy.
    pub fn inputs(&self) -> usize {
        self.input.width(self.rules.height())
            + if self.head == Head::Policy { Piece::ALL.len() } else { 0 }
    }

    /// The inputs that give the piece.
    pub(super) fn piece_inputs(&self) -> Range<usize> {
        self.input.width(self.rules.height())..self.inputs()
    }

    /// The boards that go through the network for one sample of training.
    pub fn boards_in_sample(&self) -> usize {
        if self.head == Head::Afterstate { MAX_PLACEMENTS } else { 1 }
    }

    pub fn outputs(&self) -> usize {
        if self.head == Head::Policy { ACTIONS } else { 1 }
    }

    pub fn parameter_count(&self) -> usize {
        let Some(builder) = self.builder() else { return self.program().parameter_count() };
        let tensors = builder.tensors(self).unwrap_or_default();
        tensors.iter().map(|(_, shape)| shape.iter().product::<usize>()).sum()
    }

    /// About the multiply-adds of one forward pass, for planning work. If its family does not count
    /// them, each parameter is taken to be used once for each column.
    pub fn work(&self) -> usize {
        let Some(builder) = self.builder() else { return self.program().multiply_adds() };
        builder.multiply_adds(self).unwrap_or_else(|| WIDTH * self.parameter_count())
    }

    /// One row for each board, with its piece if the head is a policy. `None` leaves a row empty.
    #[inline]
    pub fn encode(&self, rows: impl Iterator<Item = Option<(Board, Piece)>>) -> Sparse {
        let height = self.rules.height();
        let pieces = (self.head == Head::Policy).then(|| self.input.width(height));
        let mut out = Sparse::with_capacity(rows.size_hint().0);
        let layout = Layout::new(height);
        fearless_simd::dispatch!(crate::simd::level(), simd => {
            for row in rows {
                if let Some((board, piece)) = row {
                    self.input.encode(simd, layout, &board, &mut out);
                    if let Some(start) = pieces {
                        out.turn_on((start + piece.index()) as u32);
                    }
                }
                out.end_row();
            }
        });
        out
    }

    /// One row for each position.
    pub fn encode_positions(&self, positions: &[Position]) -> Sparse {
        self.encode(positions.iter().map(|position| Some((position.board, position.piece))))
    }

    /// One row for each board, for a head that does not see the piece.
    pub fn encode_boards(&self, boards: &[Board]) -> Sparse {
        self.encode(boards.iter().map(|&board| Some((board, Piece::I))))
    }
}

impl fmt::Display for Blueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on {}, {} head, for {WIDTH}×{}",
            self.arch,
            self.input,
            self.head,
            self.height()
        )
    }
}
