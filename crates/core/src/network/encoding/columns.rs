//! `columns`: the same features of each column, so that a network can share its weights among them.

use super::{
    Sparse,
    layout::{Features, W},
    sparse::set_bits,
};
use crate::game::Board;

impl Features {
    #[inline(always)]
    pub(super) fn list(self, board: &Board, out: &mut Sparse) {
        let (heights, holes, steps) = (board.heights(), board.holes(), board.steps(4));
        let mut gaps = [W; Board::MAX_HEIGHT as usize + 4];
        for (row, gaps) in gaps[..board.height() as usize].iter_mut().enumerate() {
            *gaps -= board.columns().iter().map(|column| column >> row & 1).sum::<u32>();
        }
        for (c, &column) in board.columns().iter().enumerate() {
            let mut on = |feature: u32| out.turn_on(Self::input(feature, c) as u32);
            set_bits(column.into()).for_each(|row| on(self.cells + row as u32));
            set_bits(holes[c].into()).for_each(|row| on(self.holes + row as u32));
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
