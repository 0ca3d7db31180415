//! The list of encodings.

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::{
    Sparse,
    layout::{
        Block, Features, Layout, W,
        heights_holes::{HEIGHTS, HOLE_COUNTS, HOLES, STEP_LIMIT},
        pattern_blocks, rows, shapes, steps,
    },
    rows::RowInputs,
    shapes::Shapes,
    sparse::set_bits,
};
use crate::{
    game::{Board, WIDTH},
    settings::display_as_flag,
};

/// What a network sees of the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Input {
    /// Every cell.
    Cells,
    /// Each column's height and number of holes, and the steps between columns.
    HeightsHoles,
    /// The steps between columns, clamped to ±3: the thesis's reduced input.
    Steps,
    /// Local patterns of the surface, the holes, the rows and deep wells.
    Patterns,
    /// For each column: its cells, holes, height and step, and the gaps in the rows above it.
    Columns,
    /// The patterns, and how near each row is to being cleared and each hole to being uncovered.
    PatternsRows,
    /// All of patterns-rows, and the shapes of the surface over 4 and 7 columns.
    PatternsShapes,
}

display_as_flag!(Input);

impl Input {
    /// Whether its first inputs are all those of `other`.
    pub(crate) fn starts_with(self, other: Self) -> bool {
        match self {
            _ if self == other => true,
            Self::PatternsRows => other == Self::Patterns,
            Self::PatternsShapes => Self::PatternsRows.starts_with(other),
            _ => false,
        }
    }

    pub(crate) fn blocks(self, height: u32) -> Vec<Block> {
        let block = |levels, stride| Block { levels, stride };
        match self {
            Self::Cells => vec![block(height, W)],
            Self::Steps => vec![block(1, steps::INPUTS)],
            Self::HeightsHoles => vec![block(1, HEIGHTS), block(height + 1, W)],
            Self::Patterns => pattern_blocks(height).to_vec(),
            Self::Columns => Features::new(height).blocks().to_vec(),
            Self::PatternsRows => [&pattern_blocks(height)[..], &[block(1, rows::INPUTS)]].concat(),
            Self::PatternsShapes => {
                [Self::PatternsRows.blocks(height), vec![block(1, shapes::INPUTS)]].concat()
            }
        }
    }

    /// The number of inputs for a board of `height` rows.
    pub(crate) fn width(self, height: u32) -> usize {
        self.blocks(height).iter().map(|block| (block.levels * block.stride) as usize).sum()
    }

    /// The inputs that give each column's height, if there are any.
    pub(crate) fn height_block(self, height: u32) -> Option<std::ops::Range<usize>> {
        let start = match self {
            Self::HeightsHoles => HEIGHTS as usize,
            Self::Patterns | Self::PatternsRows | Self::PatternsShapes => {
                Layout::new(height).heights.into()
            }
            Self::Columns => Features::input(Features::new(height).height, 0),
            Self::Cells | Self::Steps => return None,
        };
        Some(start..start + WIDTH * (height as usize + 1))
    }

    /// The inputs of which one is on for each hole. Not every encoding has them.
    pub(crate) fn hole_block(self, height: u32) -> std::ops::Range<usize> {
        let start = match self {
            Self::Patterns | Self::PatternsRows | Self::PatternsShapes => {
                Layout::new(height).hole_cells.into()
            }
            Self::Columns => Features::input(Features::new(height).holes, 0),
            Self::Cells | Self::Steps | Self::HeightsHoles => return 0..0,
        };
        start..start + WIDTH * height as usize
    }

    /// Adds `board`, which is no higher than `layout` allows, to the open row of `out`.
    #[inline(always)]
    pub(crate) fn encode<S: Simd>(self, simd: S, layout: Layout, board: &Board, out: &mut Sparse) {
        match self {
            Self::Cells => {
                for (c, &column) in (0..).zip(board.columns()) {
                    set_bits(column.into()).for_each(|row| out.turn_on(row as u32 * W + c));
                }
            }
            Self::Steps => list_steps(board, steps::LIMIT, out),
            Self::HeightsHoles => {
                let (heights, holes) = (board.heights(), board.hole_counts());
                list_steps(board, STEP_LIMIT, out);
                out.turn_on_each::<WIDTH>(|c| {
                    HOLES + HOLE_COUNTS * c as u32 + holes[c].min(HOLE_COUNTS - 1)
                });
                out.turn_on_each::<WIDTH>(|c| HEIGHTS + heights[c] * W + c as u32);
            }
            Self::Patterns => layout.list(simd, &layout.read(simd, board), out),
            Self::Columns => Features::new(layout.height).list(board, out),
            Self::PatternsRows | Self::PatternsShapes => {
                layout.list(simd, &layout.read(simd, board), out);
                let rows = RowInputs::of(board);
                rows.list(layout.end, out);
                if self == Self::PatternsShapes {
                    Shapes::of(simd, board, &rows).list(simd, layout.first_shape(), out);
                }
            }
        }
    }
}

#[inline(always)]
fn list_steps(board: &Board, limit: i32, out: &mut Sparse) {
    let steps = board.steps(limit);
    out.turn_on_each::<{ WIDTH - 1 }>(|c| (c as i32 * (2 * limit + 1) + steps[c] + limit) as u32);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        game::{Board, samples},
        network::encoding::{Sparse, layout::Layout},
    };

    fn sorted(input: Input, height: u32, board: &Board) -> Vec<u16> {
        let mut sparse = Sparse::default();
        fearless_simd::dispatch!(crate::simd::level(), simd => input.encode(simd, Layout::new(height), board, &mut sparse));
        sparse.indices.sort_unstable();
        sparse.indices
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn indices_are_distinct_and_in_range((rules, positions) in samples::positions(1)) {
            let (height, board) = (rules.height(), &positions[0].board);
            for input in [Input::Cells, Input::HeightsHoles, Input::Steps, Input::Patterns, Input::Columns, Input::PatternsRows, Input::PatternsShapes] {
                let on = sorted(input, height, board);
                prop_assert!(on.windows(2).all(|pair| pair[0] < pair[1]));
                prop_assert!(on.iter().all(|&index| usize::from(index) < input.width(height)));
            }
        }
    }
}
