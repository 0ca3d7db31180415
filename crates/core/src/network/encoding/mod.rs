//! Boards as network inputs. Every input is 0 or 1, so an encoding lists the indices that are on.
//! docs/formats.md gives the indices, which stored models depend on.

pub(super) mod changes;
pub(super) mod columns;
mod encoder;
pub(super) mod patterns;
mod rows;
mod shapes;

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

pub use self::encoder::Encoder;
use self::{columns::Features, patterns::Layout, rows::RowInputs, shapes::Shapes};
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

/// Rows of inputs, each as the indices that are on.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Sparse {
    indices: Vec<u16>,
    ends: Vec<u32>,
}

impl Sparse {
    pub fn with_capacity(rows: usize) -> Self {
        Self { indices: Vec::with_capacity(rows * 48), ends: Vec::with_capacity(rows) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u16] {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.indices[start as usize..self.ends[row] as usize]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[u16]> {
        (0..self.len()).map(|row| self.row(row))
    }

    #[inline(always)]
    pub(super) fn turn_on(&mut self, index: u32) {
        self.indices.push(index as u16);
    }

    /// Adds a pair to a row of changes.
    #[inline(always)]
    pub(super) fn exchange(&mut self, on: u32, off: u32) {
        self.indices.extend_from_slice(&[on as u16, off as u16]);
    }

    /// Turns on `index(c)` for each of `N` columns.
    #[inline(always)]
    fn turn_on_each<const N: usize>(&mut self, index: impl Fn(usize) -> u32) {
        let mut indices = [0; N];
        for (c, slot) in indices.iter_mut().enumerate() {
            *slot = index(c) as u16;
        }
        self.indices.extend_from_slice(&indices);
    }

    #[inline(always)]
    pub fn end_row(&mut self) {
        self.ends.push(self.indices.len() as u32);
    }
}

/// A run of inputs: `levels` groups of `stride`. Where there are several, the level is a height.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub levels: u32,
    pub stride: u32,
}

pub(super) const W: u32 = WIDTH as u32;

impl Input {
    /// Whether its first inputs are all those of `other`.
    pub(super) fn starts_with(self, other: Self) -> bool {
        match self {
            _ if self == other => true,
            Self::PatternsRows => other == Self::Patterns,
            Self::PatternsShapes => Self::PatternsRows.starts_with(other),
            _ => false,
        }
    }

    pub(super) fn blocks(self, height: u32) -> Vec<Block> {
        let block = |levels, stride| Block { levels, stride };
        match self {
            Self::Cells => vec![block(height, W)],
            Self::Steps => vec![block(1, 63)],
            Self::HeightsHoles => vec![block(1, 81), block(1, 40), block(height + 1, W)],
            Self::Patterns => patterns::blocks(height).to_vec(),
            Self::Columns => Features::new(height).blocks().to_vec(),
            Self::PatternsRows => {
                [&patterns::blocks(height)[..], &[block(1, rows::INPUTS)]].concat()
            }
            Self::PatternsShapes => {
                [Self::PatternsRows.blocks(height), vec![block(1, shapes::INPUTS)]].concat()
            }
        }
    }

    /// The number of inputs for a board of `height` rows.
    #[doc(hidden)]
    pub fn width(self, height: u32) -> usize {
        self.blocks(height).iter().map(|block| (block.levels * block.stride) as usize).sum()
    }

    /// The inputs that give each column's height, if there are any.
    pub(super) fn height_block(self, height: u32) -> Option<std::ops::Range<usize>> {
        let start = match self {
            Self::HeightsHoles => 121,
            Self::Patterns | Self::PatternsRows | Self::PatternsShapes => 930,
            Self::Columns => Features::input(Features::new(height).height, 0),
            Self::Cells | Self::Steps => return None,
        };
        Some(start..start + WIDTH * (height as usize + 1))
    }

    /// Adds `board`, which is no higher than `layout` allows, to the open row of `out`.
    #[inline(always)]
    pub(super) fn encode<S: Simd>(self, simd: S, layout: Layout, board: &Board, out: &mut Sparse) {
        match self {
            Self::Cells => {
                for (c, &column) in (0..).zip(board.columns()) {
                    each_bit(column.into(), |row| out.turn_on(row as u32 * W + c));
                }
            }
            Self::Steps => steps(board, 3, out),
            Self::HeightsHoles => {
                let (heights, holes) = (board.heights(), board.hole_counts());
                steps(board, 4, out);
                out.turn_on_each::<WIDTH>(|c| 81 + 4 * c as u32 + holes[c].min(3));
                out.turn_on_each::<WIDTH>(|c| 121 + heights[c] * W + c as u32);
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
pub(super) fn each_bit(mut bits: u64, mut visit: impl FnMut(usize)) {
    while bits != 0 {
        visit(bits.trailing_zeros() as usize);
        bits &= bits - 1;
    }
}

#[inline(always)]
fn steps(board: &Board, limit: i32, out: &mut Sparse) {
    let steps = board.steps(limit);
    out.turn_on_each::<{ WIDTH - 1 }>(|c| (c as i32 * (2 * limit + 1) + steps[c] + limit) as u32);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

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
