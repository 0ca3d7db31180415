//! Inputs as floats, for other programs' networks.

use super::{Context, Input, Sparse, layout::Layout, sparse::set_bits};
use crate::{
    Result,
    error::require,
    game::{Board, Position, Rules, WIDTH},
    network::Head,
};

/// Turns positions into rows of 0 and 1: the board's inputs, and then 7 each for the piece, each
/// piece of the preview, the held piece and the bag, as far as the rules have those. docs/formats.md gives the indices.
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
    context: Context,
}

impl Encoder {
    /// The inputs of a policy.
    pub fn new(input: Input, rules: Rules) -> Self {
        let context = Context::of(Head::Policy, rules);
        Self { input, rules, board_width: input.width(rules.height()), context }
    }

    /// The inputs of a network with `head`. For any but a policy, a position stands for what a move has
    /// left, and the inputs for a clear stay 0.
    pub fn for_head(self, head: Head) -> Self {
        Self { context: Context::of(head, self.rules), ..self }
    }

    /// The inputs in a row.
    pub fn width(self) -> usize {
        self.board_width + self.context.width()
    }

    /// A row for each position, end to end. Fails on a board that is higher than the rules allow.
    pub fn encode(self, positions: &[Position]) -> Result<Vec<f32>> {
        let mut inputs = vec![0.0; positions.len() * self.width()];
        self.write(positions, &mut inputs).map(|()| inputs)
    }

    /// What a row of `cells` shows, from the inputs that are `on`: a position, and the lines that its
    /// move cleared. Whatever the row has no inputs for is left blank.
    pub fn decode(self, on: impl IntoIterator<Item = usize>) -> Result<(Position, u32)> {
        require!(
            self.input == Input::Cells,
            "only cells show a whole board, and not {}",
            self.input
        );
        let (mut columns, mut context) = ([0; WIDTH], 0);
        for input in on {
            require!(input < self.width(), "a row has no input {input}");
            match input.checked_sub(self.board_width) {
                Some(place) => context |= 1 << place,
                None => columns[input % WIDTH] |= 1 << (input / WIDTH),
            }
        }
        Ok(self.context.decode(Board::from_columns(columns)?, context))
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
                set_bits(self.context.of_position(position)).for_each(|input| row[self.board_width + input] = 1.0);
            }
            Ok(())
        })
    }
}
