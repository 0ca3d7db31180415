//! A board's inputs as changes from another board's, for the encodings that start with `patterns`.

use fearless_simd::Simd;

use super::{
    Input, Sparse,
    patterns::{Layout, Patterns},
    rows::RowInputs,
    shapes::Shapes,
};
use crate::game::Board;

/// The inputs of one board. Those that its encoding lacks are all off.
pub(in crate::network) struct Seen {
    patterns: Patterns,
    rows: RowInputs,
    shapes: Shapes,
}

impl Seen {
    #[inline(always)]
    pub fn nothing(layout: Layout) -> Self {
        Self { patterns: layout.blank(), rows: RowInputs::NONE, shapes: Shapes::NONE }
    }

    /// Adds a row to `out` of pairs that lead from these inputs to those of `board`: one to add,
    /// then one to take away. Either may be [`Layout::none`]. Keeps `board`'s inputs in `kept`.
    #[inline(always)]
    pub fn list_changes<S: Simd>(
        &self,
        (simd, input, layout): (S, Input, Layout),
        board: &Board,
        mut kept: Option<&mut Self>,
        out: &mut Sparse,
    ) {
        let patterns = layout.read(simd, board);
        layout.list_changes(simd, &self.patterns, &patterns, out);
        if input != Input::Patterns {
            let rows = RowInputs::of(board);
            rows.list_changes(&self.rows, layout.end, layout.none, out);
            if input == Input::PatternsShapes {
                let shapes = Shapes::of(simd, board, &rows);
                shapes.list_changes(simd, &self.shapes, layout.first_shape(), out);
                if let Some(kept) = &mut kept {
                    kept.shapes = shapes;
                }
            }
            if let Some(kept) = &mut kept {
                kept.rows = rows;
            }
        }
        if let Some(kept) = kept {
            kept.patterns = patterns;
        }
        out.end_row();
    }
}
