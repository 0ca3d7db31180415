//! `columns`: the same features of each column, so that a network can share its weights among them.

use super::{Block, Sparse, W, each_bit};
use crate::game::{Board, WIDTH};

/// Where each group of a column's features begins.
#[derive(Clone, Copy)]
pub(in crate::network) struct Features {
    pub cells: u32,
    pub holes: u32,
    pub height: u32,
    hole_count: u32,
    step: u32,
    /// For each of the 4 rows above its top, that row's empty cells, if a piece could fill them.
    gaps: u32,
    /// The cells above its highest hole.
    cover: u32,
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

    #[inline(always)]
    pub(super) fn list(self, board: &Board, out: &mut Sparse) {
        let (heights, holes, steps) = (board.heights(), board.holes(), board.steps(4));
        let mut gaps = [W; Board::MAX_HEIGHT as usize + 4];
        for (row, gaps) in gaps[..board.height() as usize].iter_mut().enumerate() {
            *gaps -= board.columns().iter().map(|column| column >> row & 1).sum::<u32>();
        }
        for (c, &column) in board.columns().iter().enumerate() {
            let mut on = |feature: u32| out.turn_on(Self::input(feature, c) as u32);
            each_bit(column.into(), |row| on(self.cells + row as u32));
            each_bit(holes[c].into(), |row| on(self.holes + row as u32));
            on(self.height + heights[c]);
            on(self.hole_count + holes[c].count_ones().min(3));
            on(self.step + steps.get(c).map_or(9, |step| (step + 4) as u32));
            for (above, &gaps) in (0..4).zip(&gaps[heights[c] as usize..]) {
                if gaps <= 4 {
                    on(self.gaps + 4 * above + gaps - 1);
                }
            }
            if holes[c] != 0 {
                on(self.cover + (heights[c] - holes[c].ilog2() - 2).min(3));
            }
        }
    }
}
