//! A board's inputs as changes from another board's, for the encodings that start with `patterns`.

use fearless_simd::Simd;

use super::{Input, Sparse, layout::Layout, patterns::Patterns, rows::RowInputs, shapes::Shapes};
use crate::game::Board;

/// The inputs of one board. Those that its encoding lacks are all off.
pub(in crate::network) struct Seen {
    input: Input,
    layout: Layout,
    patterns: Patterns,
    rows: RowInputs,
    shapes: Shapes,
    /// The inputs that follow the board's, and the number of the first of them.
    context: u64,
    first_of_context: u32,
}

impl Seen {
    #[inline(always)]
    pub fn nothing(input: Input, layout: Layout) -> Self {
        Self {
            input,
            layout,
            patterns: layout.blank(),
            rows: RowInputs::NONE,
            shapes: Shapes::NONE,
            context: 0,
            first_of_context: input.width(layout.height) as u32,
        }
    }

    /// Replaces the inputs with those of `board`.
    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, board: &Board, context: u64) {
        self.context = context;
        self.patterns = self.layout.read(simd, board);
        if self.input != Input::Patterns {
            self.rows = RowInputs::of(board);
        }
        if self.input == Input::PatternsShapes {
            self.shapes = Shapes::of(simd, board, &self.rows);
        }
    }

    /// Adds a row of pairs to `out`: an input to add to `before`'s, then one to take away. Either
    /// may be [`Layout::none`].
    #[inline(always)]
    pub fn list_changes<S: Simd>(&self, simd: S, before: &Self, out: &mut Sparse) {
        let layout = self.layout;
        layout.list_changes(simd, &before.patterns, &self.patterns, out);
        if self.input != Input::Patterns {
            self.rows.list_changes(&before.rows, layout.end, layout.none, out);
        }
        if self.input == Input::PatternsShapes {
            let numbers = (layout.first_shape(), layout.none);
            self.shapes.list_changes(simd, &before.shapes, numbers, out);
        }
        let contexts = [before.context, self.context];
        out.exchange_masks(contexts, layout.none, |bit| self.first_of_context + bit);
        out.end_row();
    }
}
