//! Sorting boards by danger, for splitting. No scheme looks at the agent, so an agent's blind spot
//! is not also the estimator's.

use crate::game::Board;

/// Waiting over a deep well is its own way to lose. Such boards are far rarer than others of their
/// height, so resampling would drop them from a shared bin.
pub(crate) const STEEP: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bins {
    /// By danger alone: mean height + rows with holes + wells / 10. Few bins, so it is cheap.
    Coarse,
    /// By the highest column, and by half the danger. A board whose columns differ by [`STEEP`] or
    /// more goes by that difference instead, and by a quarter of the danger without wells.
    Standard,
}

impl Bins {
    /// The board's bin, and a finer measure of danger that orders the boards within it.
    #[inline(always)]
    pub fn place(self, board: &Board) -> (u16, u16) {
        let (heights, holes) = (board.heights(), board.holes());
        let height_sum: u32 = heights.iter().sum();
        // Measures of danger are in tenths.
        let holed_rows = holes.iter().fold(0, |rows, column| rows | column).count_ones();
        let (bulk, top) = (height_sum + 10 * holed_rows, board.height());
        let danger = bulk + board.wells();
        let drop = top - heights.into_iter().fold(top, u32::min);
        let bin = match self {
            Self::Coarse => (danger / 10).min(63),
            _ if drop >= STEEP => (Board::MAX_HEIGHT + drop) << 8 | (bulk / 40),
            _ => top << 8 | (danger / 20).min(31),
        };
        (bin as u16, danger as u16)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    fn drop_of(board: &Board) -> u32 {
        board.height() - board.heights().into_iter().min().unwrap()
    }

    #[test]
    fn a_deep_well_is_kept_apart_from_holes_of_the_same_height_and_danger() {
        let mut well = [0xfff; 10];
        well[4] = 0;
        // Each of the lowest 7 rows has a hole, and the rest lack their last cell or two.
        let mut holed = [0xfff; 10];
        (0..7).for_each(|row| holed[row] ^= 1 << row);
        (holed[8], holed[9]) = (0x7f, 0x7f);
        let [well, holed] = [well, holed]
            .map(|columns| Bins::Standard.place(&Board::from_columns(columns).unwrap()));
        assert_eq!(well.1 / 20, holed.1 / 20);
        assert_ne!(well.0, holed.0);
    }

    proptest! {
        #![proptest_config(samples::config(50))]
        #[test]
        fn a_steep_board_shares_a_bin_only_with_others_as_steep((_, positions) in samples::positions(40)) {
            let bin = |board| Bins::Standard.place(board).0;
            for a in positions.iter().map(|a| &a.board).filter(|a| drop_of(a) >= STEEP) {
                prop_assert!(positions.iter().all(|b| bin(a) != bin(&b.board) || drop_of(a) == drop_of(&b.board)));
            }
        }
    }
}
