//! Sorting boards by danger, for splitting. No scheme looks at the agent, so an agent's blind spot
//! is not also the estimator's.

use crate::game::Board;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bins {
    /// By danger alone: mean height + rows with holes + wells / 10. Few bins, so it is cheap.
    Coarse,
    /// By the highest column, and by half the danger.
    Standard,
    /// By other signs altogether: mean height + holes / 2, and the roughness of the surface.
    Audit,
}

impl Bins {
    /// The board's bin, and a finer measure of danger that orders the boards within it.
    #[inline(always)]
    pub fn place(self, board: &Board) -> (u16, u16) {
        let (heights, holes) = (board.heights(), board.holes());
        let height_sum: u32 = heights.iter().sum();
        // Measures of danger are in tenths.
        let (bin, danger) = if self == Self::Audit {
            let danger =
                height_sum + 5 * holes.iter().map(|column| column.count_ones()).sum::<u32>();
            let roughness: u32 = heights.windows(2).map(|pair| pair[0].abs_diff(pair[1])).sum();
            ((danger / 15).min(31) << 8 | (roughness / 8).min(5), danger)
        } else {
            let holed_rows = holes.iter().fold(0, |rows, column| rows | column).count_ones();
            let danger = height_sum + 10 * holed_rows + board.wells();
            (
                if self == Self::Coarse {
                    (danger / 10).min(63)
                } else {
                    board.height() << 8 | (danger / 20).min(31)
                },
                danger,
            )
        };
        (bin as u16, danger as u16)
    }
}
