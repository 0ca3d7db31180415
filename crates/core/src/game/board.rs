//! The board as column bitmasks.

use std::array;

use crate::{Result, error::require};

/// The number of columns.
pub const WIDTH: usize = 10;

/// Filled cells as one bitmask a column, with bit 0 at the floor. No row is ever full.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Board {
    pub(super) columns: [u32; WIDTH],
}

impl Board {
    /// The board on which a game starts.
    pub const EMPTY: Self = Self { columns: [0; WIDTH] };
    /// The most rows that a board can have.
    pub const MAX_HEIGHT: u32 = 24;

    /// A board from its columns, left to right. Fails on a full row or a cell above row 23.
    #[inline]
    pub fn from_columns(columns: [u32; WIDTH]) -> Result<Self> {
        let board = Self { columns };
        let (height, limit) = (board.height(), Self::MAX_HEIGHT);
        require!(height <= limit, "the stack is {height} rows high; the limit is {limit}");
        let full = board.full_rows();
        require!(
            full == 0,
            "row {} from the floor is full, and full rows vanish; remove it",
            full.trailing_zeros() + 1
        );
        Ok(board)
    }

    /// Columns that are only to be measured, and may have full rows.
    pub(crate) fn with_full_rows(columns: [u32; WIDTH]) -> Self {
        Self { columns }
    }

    /// The columns, left to right.
    #[inline(always)]
    pub fn columns(&self) -> &[u32; WIDTH] {
        &self.columns
    }

    /// For each column, the number of rows up to and including its top cell.
    #[inline(always)]
    pub fn heights(&self) -> [u32; WIDTH] {
        let mut heights = self.columns;
        for height in &mut heights {
            *height = top(*height);
        }
        heights
    }

    /// The height of the highest column.
    #[inline(always)]
    pub fn height(&self) -> u32 {
        top(self.columns.iter().fold(0, |rows, column| rows | column))
    }

    /// For each column, a bitmask of its holes: empty cells with a filled cell somewhere above.
    #[inline(always)]
    pub fn holes(&self) -> [u32; WIDTH] {
        let mut holes = self.columns;
        for column in &mut holes {
            *column ^= solid(top(*column));
        }
        holes
    }

    /// The lowest empty row that has a filled cell above it. No game reaches such a board.
    pub(crate) fn covered_empty_row(&self) -> Option<u32> {
        let used = self.columns.iter().fold(0, |rows, column| rows | column);
        Some(used.trailing_ones()).filter(|&row| row < top(used))
    }

    /// The number of holes in each column.
    #[inline(always)]
    pub(crate) fn hole_counts(&self) -> [u32; WIDTH] {
        let mut counts = self.columns;
        for column in &mut counts {
            *column = top(*column) - column.count_ones();
        }
        counts
    }

    /// The board seen in a mirror.
    #[inline]
    pub fn mirrored(mut self) -> Self {
        self.columns.reverse();
        self
    }

    /// The steps `height[c + 1] − height[c]`, clamped to `±limit`.
    #[inline(always)]
    pub(crate) fn steps(&self, limit: i32) -> [i32; WIDTH - 1] {
        let heights = self.heights();
        array::from_fn(|c| (heights[c + 1] as i32 - heights[c] as i32).clamp(-limit, limit))
    }

    /// The thesis's reconstruction: the solid board with this one's steps, clamped to ±3, whose
    /// lowest column is empty. Clamping can add height, so columns are cut off at `height`.
    pub(crate) fn reduced(&self, height: u32) -> Self {
        let mut levels = [0; WIDTH];
        for (c, step) in self.steps(3).into_iter().enumerate() {
            levels[c + 1] = levels[c] + step;
        }
        let lowest = levels.into_iter().fold(0, i32::min);
        Self { columns: levels.map(|level| solid(((level - lowest) as u32).min(height))) }
    }

    /// The sum, over empty cells between two filled cells or walls, of 1 + the run of empty cells
    /// directly below.
    #[inline(always)]
    pub(crate) fn wells(&self) -> u32 {
        let mut total = 0;
        for c in 0..WIDTH {
            let left = if c == 0 { !0 } else { self.columns[c - 1] };
            let right = if c == WIDTH - 1 { !0 } else { self.columns[c + 1] };
            let empty = !self.columns[c];
            let mut cells = empty & left & right;
            while cells != 0 {
                total += cells.count_ones();
                cells = (cells >> 1) & empty;
            }
        }
        total
    }

    #[inline(always)]
    pub(super) fn full_rows(&self) -> u32 {
        self.columns.iter().fold(!0, |rows, column| rows & column)
    }

    /// Removes the rows in the bitmask `rows`; those above fall.
    #[inline(always)]
    pub(super) fn remove_rows(&mut self, mut rows: u32) {
        while rows != 0 {
            let below = (rows - 1) & !rows;
            for column in &mut self.columns {
                *column = (*column & below) | ((*column >> 1) & !below);
            }
            rows = (rows >> 1) & !below;
        }
    }
}

#[inline(always)]
fn top(column: u32) -> u32 {
    u32::BITS - column.leading_zeros()
}

#[inline(always)]
fn solid(height: u32) -> u32 {
    (1 << height) - 1
}
