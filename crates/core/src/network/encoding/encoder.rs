//! Inputs as floats, for other programs' networks.

use super::{Input, Sparse, layout::Layout};
use crate::{
    Result,
    error::require,
    game::{Piece, Position, Rules},
};

/// Turns positions into rows of 0 and 1: the board's inputs, 7 for the piece, and 7 for each piece
/// of the rules' preview. docs/formats.md gives the indices.
///
/// ```
/// use minolab_core::{game::*, network::{Encoder, Input}};
///
/// let encoder = Encoder::new(Input::Cells, Rules::default());
/// let inputs = encoder.encode(&[Position::new("##........".parse()?, Piece::O)])?;
/// assert_eq!((inputs.len(), &inputs[..3], inputs[201]), (207, &[1.0, 1.0, 0.0][..], 1.0));
/// # Ok::<(), minolab_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Encoder {
    input: Input,
    rules: Rules,
    board_width: usize,
    pieces: usize,
}

impl Encoder {
    /// The inputs of a policy.
    pub fn new(input: Input, rules: Rules) -> Self {
        Self { input, rules, board_width: input.width(rules.height()), pieces: 1 + rules.preview() }
    }

    /// The inputs of a network that sees the board alone.
    pub fn without_pieces(self) -> Self {
        Self { pieces: 0, ..self }
    }

    /// The inputs in a row.
    pub fn width(self) -> usize {
        self.board_width + self.pieces * Piece::ALL.len()
    }

    /// A row for each position, end to end. Fails on a board that is higher than the rules allow.
    pub fn encode(self, positions: &[Position]) -> Result<Vec<f32>> {
        let mut inputs = vec![0.0; positions.len() * self.width()];
        self.write(positions, &mut inputs).map(|()| inputs)
    }

    /// [`Self::encode`], into floats that are all 0.
    pub fn write(self, positions: &[Position], zeros: &mut [f32]) -> Result<()> {
        let needed = positions.len() * self.width();
        require!(zeros.len() == needed, "the inputs take {needed} floats, not {}", zeros.len());
        let (layout, mut on) = (Layout::new(self.rules.height()), Sparse::with_capacity(4));
        fearless_simd::dispatch!(crate::simd::level(), simd => {
            for (position, row) in positions.iter().zip(zeros.chunks_exact_mut(self.width())) {
                self.rules.check(&position.board)?;
                on.indices.clear();
                self.input.encode(simd, layout, &position.board, &mut on);
                on.indices.iter().for_each(|&input| row[usize::from(input)] = 1.0);
                let pieces = [position.piece].into_iter().chain(position.preview());
                for (piece, inputs) in pieces.zip(row[self.board_width..].chunks_exact_mut(Piece::ALL.len())) {
                    inputs[piece.index()] = 1.0;
                }
            }
            Ok(())
        })
    }
}
