//! Where each encoding's inputs lie. The full, incremental and GPU forms all take their indices from
//! here, and docs/formats.md gives them in words.

use crate::game::WIDTH;

/// `steps`: for each pair of neighbouring columns, an input for each step up to ±`LIMIT`.
pub(crate) mod steps {
    pub const LIMIT: i32 = 3;
    pub const INPUTS: u32 = 9 * (2 * LIMIT as u32 + 1);
}

/// `heights-holes`: steps, each column's number of holes, and then each column's height.
pub(crate) mod heights_holes {
    pub const STEP_LIMIT: i32 = 4;
    pub const HOLES: u32 = 9 * (2 * STEP_LIMIT as u32 + 1);
    /// The counts of holes that it tells apart, from 0.
    pub const HOLE_COUNTS: u32 = 4;
    pub const HEIGHTS: u32 = HOLES + HOLE_COUNTS * super::W;
}

/// The sizes of the groups in `patterns`. [`Layout`] has where its blocks start.
pub(crate) mod patterns {
    /// For each column, the pairs of steps to its neighbours.
    pub const NEIGHBOURS: u32 = 81;
    /// For each column, the depths of hole that it tells apart.
    pub const DEPTHS: u32 = 12;
    /// For each row, its numbers of filled cells, with a hole or without.
    pub const ROW_KINDS: u32 = 20;
}

/// What `patterns-rows` adds: where each block starts, and the size of its groups. None of them grows
/// with the board.
pub(crate) mod rows {
    /// The kinds of surface of one column.
    pub const SURFACES: u32 = 80;
    pub const THREE_ROWS: u32 = SURFACES * super::W;
    pub const RUNS: u32 = THREE_ROWS + 6 * 6 * 6;
    /// The kinds of run at one of the 55 places in a row.
    pub const RUN_KINDS: u32 = 8;
    pub const COLUMN_COVERS: u32 = RUNS + 55 * RUN_KINDS;
    /// The costs of clearing a cover that it tells apart.
    pub const COSTS: u32 = 24;
    pub const ROW_COVERS: u32 = COLUMN_COVERS + COSTS * super::W;
    /// The thicknesses and costs of the cover over one of the two highest rows with holes.
    pub const COVERS: u32 = 4 * COSTS;
    pub const INPUTS: u32 = ROW_COVERS + 2 * COVERS;
}

/// What `patterns-shapes` adds.
pub(crate) mod shapes {
    /// Where the shapes of 7 columns start, after those of 4.
    pub const WIDE: u32 = 980;
    pub const INPUTS: u32 = 3830;
}

/// A run of inputs: `levels` groups of `stride`. Where there are several, the level is a height.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub levels: u32,
    pub stride: u32,
}

pub(crate) const W: u32 = WIDTH as u32;

/// Neighbour pairs, hole depths, heights, hole cells, rows and deep wells.
#[inline(always)]
pub(super) fn pattern_blocks(height: u32) -> [Block; 6] {
    let block = |levels, stride| Block { levels, stride };
    [
        block(1, patterns::NEIGHBOURS * W),
        block(1, patterns::DEPTHS * W),
        block(height + 1, W),
        block(height, W),
        block(height, patterns::ROW_KINDS),
        block(height + 1, W),
    ]
}

/// Where the blocks of `patterns` start, for one height.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub height: u32,
    pub hole_depths: u16,
    pub heights: u16,
    pub hole_cells: u16,
    pub rows: u16,
    pub wells: u16,
    /// One past the last input.
    pub end: u16,
    /// One past the network's last input. It stands for no input at all.
    pub none: u16,
}

impl Layout {
    pub fn new(height: u32) -> Self {
        let mut end = 0;
        let [hole_depths, heights, hole_cells, rows, wells, end] =
            pattern_blocks(height).map(|block| {
                end += (block.levels * block.stride) as u16;
                end
            });
        Self { height, hole_depths, heights, hole_cells, rows, wells, end, none: end }
    }

    /// For a network of `inputs` inputs, which start with these.
    pub fn among(self, inputs: usize) -> Self {
        Self { none: inputs as u16, ..self }
    }

    /// Where the inputs that `patterns-shapes` adds start.
    pub fn first_shape(self) -> u32 {
        u32::from(self.end) + rows::INPUTS
    }
}

/// Where each group of a column's features begins, in `columns`.
#[derive(Clone, Copy)]
pub(crate) struct Features {
    pub cells: u32,
    pub holes: u32,
    pub height: u32,
    pub hole_count: u32,
    pub step: u32,
    /// For each of the 4 rows above its top, that row's empty cells, if a piece could fill them.
    pub gaps: u32,
    /// The cells above its highest hole.
    pub cover: u32,
    pub count: u32,
}

impl Features {
    #[inline(always)]
    pub fn new(rows: u32) -> Self {
        let hole_count = 3 * rows + 1;
        let (step, gaps, cover) = (hole_count + 4, hole_count + 14, hole_count + 30);
        let (holes, height) = (rows, 2 * rows);
        Self { cells: 0, holes, height, hole_count, step, gaps, cover, count: cover + 4 }
    }

    #[inline(always)]
    pub fn input(feature: u32, column: usize) -> usize {
        feature as usize * WIDTH + column
    }

    pub(super) fn blocks(self) -> [Block; 4] {
        let rows = |levels| Block { levels, stride: W };
        let rest = Block { levels: 1, stride: W * (self.count - self.hole_count) };
        [rows(self.holes), rows(self.holes), rows(self.holes + 1), rest]
    }
}
