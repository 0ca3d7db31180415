//! The features of Dellacherie, Thiery and Scherrer, one board at a time.

use crate::game::{Landing, Rules, WIDTH};

pub(super) const NAMES: [&str; 9] = [
    "landing_height",
    "eroded_cells",
    "row_transitions",
    "column_transitions",
    "holes",
    "wells",
    "hole_depth",
    "rows_with_holes",
    "diversity",
];

/// The first two features, which describe the move.
#[inline(always)]
pub(super) fn move_features(landing: &Landing) -> [f32; 2] {
    [
        (2 * landing.row + landing.piece_height - 1) as f32 / 2.0,
        (landing.lines * landing.cleared_cells) as f32,
    ]
}

#[inline(always)]
pub(super) fn features(rules: Rules, landing: &Landing) -> [f32; 9] {
    let board = &landing.board;
    let columns = board.columns();
    let wall = (1 << rules.height()) - 1;

    let mut row_transitions = (columns[WIDTH - 1] ^ wall).count_ones();
    let (mut column_transitions, mut holes, mut hole_depth, mut holed_rows) = (0, 0, 0, 0);
    let mut left = wall;
    for (&column, gaps) in columns.iter().zip(board.holes()) {
        row_transitions += (column ^ left).count_ones();
        column_transitions += (column ^ (column << 1 | 1)).count_ones();
        holes += gaps.count_ones();
        // Adding 1 clears the solid run on the floor, which leaves the cells above the lowest hole.
        hole_depth += (column & (column + 1)).count_ones();
        holed_rows |= gaps;
        left = column;
    }
    let steps = board.steps(3).iter().fold(0u32, |seen, step| seen | 1 << (step + 3));
    let [landing_height, eroded_cells] = move_features(landing);
    [
        landing_height,
        eroded_cells,
        row_transitions as f32,
        column_transitions as f32,
        holes as f32,
        board.wells() as f32,
        hole_depth as f32,
        holed_rows.count_ones() as f32,
        (steps & 0b011_1110).count_ones() as f32,
    ]
}
