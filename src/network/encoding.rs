//! Boards as network inputs. Every input is 0 or 1, so an encoding lists the indices that are on.
//! docs/formats.md gives the indices, which stored models depend on.

use serde::{Deserialize, Serialize};

use crate::{
    game::{Board, WIDTH},
    settings::display_as_flag,
};

/// What a network sees of the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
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
}

display_as_flag!(Input);

/// Rows of inputs, each as the indices that are on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sparse {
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

const W: u32 = WIDTH as u32;

impl Input {
    pub(super) fn blocks(self, height: u32) -> Vec<Block> {
        let block = |levels, stride| Block { levels, stride };
        match self {
            Self::Cells => vec![block(height, W)],
            Self::Steps => vec![block(1, 63)],
            Self::HeightsHoles => vec![block(1, 81), block(1, 40), block(height + 1, W)],
            Self::Patterns => patterns_blocks(height).to_vec(),
        }
    }

    /// The number of inputs for a board of `height` rows.
    pub(crate) fn width(self, height: u32) -> usize {
        self.blocks(height).iter().map(|block| (block.levels * block.stride) as usize).sum()
    }

    /// The inputs that give each column's height, if there are any.
    pub(super) fn height_block(self, height: u32) -> Option<std::ops::Range<usize>> {
        let start = match self {
            Self::HeightsHoles => 121,
            Self::Patterns => 930,
            Self::Cells | Self::Steps => return None,
        };
        Some(start..start + WIDTH * (height as usize + 1))
    }

    /// Adds `board`, which is at most `height` high, to the open row of `out`.
    #[inline(always)]
    pub(super) fn encode(self, height: u32, board: &Board, out: &mut Sparse) {
        match self {
            Self::Cells => {
                for (c, &column) in (0..).zip(board.columns()) {
                    each_bit(column, |row| out.turn_on(row * W + c));
                }
            }
            Self::Steps => steps(board, 3, out),
            Self::HeightsHoles => {
                let (heights, holes) = (board.heights(), board.hole_counts());
                steps(board, 4, out);
                out.turn_on_each::<WIDTH>(|c| 81 + 4 * c as u32 + holes[c].min(3));
                out.turn_on_each::<WIDTH>(|c| 121 + heights[c] * W + c as u32);
            }
            Self::Patterns => patterns(height, board, out),
        }
    }
}

#[inline(always)]
fn each_bit(mut bits: u32, mut visit: impl FnMut(u32)) {
    while bits != 0 {
        visit(bits.trailing_zeros());
        bits &= bits - 1;
    }
}

#[inline(always)]
fn steps(board: &Board, limit: i32, out: &mut Sparse) {
    let steps = board.steps(limit);
    out.turn_on_each::<{ WIDTH - 1 }>(|c| (c as i32 * (2 * limit + 1) + steps[c] + limit) as u32);
}

/// Neighbour pairs, hole depths, heights, hole cells, rows and deep wells.
#[inline(always)]
fn patterns_blocks(height: u32) -> [Block; 6] {
    let block = |levels, stride| Block { levels, stride };
    [
        block(1, 810),
        block(1, 120),
        block(height + 1, W),
        block(height, W),
        block(height, 20),
        block(height + 1, W),
    ]
}

#[inline(always)]
fn patterns(height: u32, board: &Board, out: &mut Sparse) {
    let mut starts = [0; 6];
    for (i, block) in patterns_blocks(height)[..5].iter().enumerate() {
        starts[i + 1] = starts[i] + block.levels * block.stride;
    }
    let [_, hole_depths, column_heights, hole_cells, rows, wells] = starts;

    let heights = board.heights();
    // Walls stand above any stack.
    let mut walled = [64; WIDTH + 2];
    for (slot, &height) in walled[1..].iter_mut().zip(&heights) {
        *slot = height as i32;
    }
    let rise = |c: usize, side: usize| walled[c + side] - walled[c + 1];
    out.turn_on_each::<WIDTH>(|c| {
        (81 * c as i32 + 9 * rise(c, 0).clamp(-4, 4) + rise(c, 2).clamp(-4, 4) + 40) as u32
    });
    out.turn_on_each::<WIDTH>(|c| column_heights + heights[c] * W + c as u32);

    // Branches on single columns would be mispredicted, so the columns of note go in masks.
    let holes = board.holes();
    let (mut deep, mut holed, mut holed_rows) = (0, 0, 0);
    // The number of filled cells in each row, as four bit planes.
    let mut planes = [0u32; 4];
    for (c, &column) in board.columns().iter().enumerate() {
        deep |= u32::from(rise(c, 0).min(rise(c, 2)) >= 3) << c;
        holed |= u32::from(holes[c] != 0) << c;
        holed_rows |= holes[c];
        let mut carry = column;
        for plane in &mut planes {
            (*plane, carry) = (*plane ^ carry, *plane & carry);
        }
    }
    each_bit(deep, |c| {
        out.turn_on(wells + rise(c as usize, 0).min(rise(c as usize, 2)) as u32 * W + c)
    });
    each_bit(holed, |c| {
        let mut depths = 0;
        each_bit(holes[c as usize], |row| {
            out.turn_on(hole_cells + row * W + c);
            depths |= 1 << (heights[c as usize] - 1 - row).min(11);
        });
        each_bit(depths, |depth| out.turn_on(hole_depths + 12 * c + depth));
    });
    out.indices.extend((0..board.height()).map(|row| {
        let filled: u32 = (0..4).map(|bit| (planes[bit] >> row & 1) << bit).sum();
        (rows + 20 * row + 2 * filled + (holed_rows >> row & 1)) as u16
    }));
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    fn sorted(input: Input, height: u32, board: &Board) -> Vec<u16> {
        let mut sparse = Sparse::default();
        input.encode(height, board, &mut sparse);
        sparse.indices.sort_unstable();
        sparse.indices
    }

    /// `patterns`, cell by cell as docs/formats.md words it.
    fn plain_patterns(h: i32, board: &Board) -> Vec<u16> {
        let filled = |c: i32, row: i32| board.columns()[c as usize] >> row & 1 == 1;
        let top =
            |c: i32| if (0..10).contains(&c) { board.heights()[c as usize] as i32 } else { 99 };
        let hole = |c: i32, row: i32| row < top(c) && !filled(c, row);
        let mut on = std::collections::BTreeSet::new();
        for c in 0..10 {
            let (left, right) = (top(c - 1) - top(c), top(c + 1) - top(c));
            on.insert(81 * c + 9 * (left.clamp(-4, 4) + 4) + right.clamp(-4, 4) + 4);
            on.insert(930 + 10 * top(c) + c);
            for row in (0..h).filter(|&row| hole(c, row)) {
                on.extend([810 + 12 * c + (top(c) - 1 - row).min(11), 940 + 10 * h + 10 * row + c]);
            }
            if left.min(right) >= 3 {
                on.insert(940 + 40 * h + 10 * left.min(right) + c);
            }
        }
        for row in 0..board.height() as i32 {
            let cells = (0..10).filter(|&c| filled(c, row)).count() as i32;
            on.insert(
                940 + 20 * h + 20 * row + 2 * cells + i32::from((0..10).any(|c| hole(c, row))),
            );
        }
        on.into_iter().map(|index| index as u16).collect()
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn indices_are_distinct_and_in_range((rules, positions) in samples::positions(1)) {
            let (height, board) = (rules.height(), &positions[0].board);
            for &input in Input::value_variants() {
                let on = sorted(input, height, board);
                prop_assert!(on.windows(2).all(|pair| pair[0] < pair[1]));
                prop_assert!(on.iter().all(|&index| usize::from(index) < input.width(height)));
            }
            prop_assert_eq!(sorted(Input::Patterns, height, board), plain_patterns(height as i32, board));
        }
    }
}
