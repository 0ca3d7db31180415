//! The features with which a heuristic can keep a well open for large clears, one board at a time.
//!
//! The *well* is the lowest column, if no other is as low. The *stack* is the board with the well
//! filled up to its lower neighbour, so that one well costs nothing.

use crate::game::{Board, Landing, Piece, Rules, WIDTH};

pub(super) const NAMES: [&str; 13] = [
    "singles",
    "doubles",
    "triples",
    "tetrises",
    "high_clears",
    "stack_transitions",
    "stack_wells",
    "stack_bumpiness",
    "ready_rows",
    "ready_rows_to_4",
    "well_at_wall",
    "excess_height",
    "holds_i",
];
/// The first features, which describe the move and not the board that it leaves.
pub(super) const OF_MOVE: usize = 5;
pub(super) const HOLDS_I: usize = 12;

/// The heights above which a clear counts as high, and above which height is in excess.
#[inline(always)]
pub(super) fn levels(rules: Rules) -> (u32, u32) {
    (2 * rules.height() / 5, rules.height() / 2)
}

/// `held` is the piece in the hold after the move.
pub(super) fn features(rules: Rules, landing: &Landing, held: Option<Piece>) -> [f32; 13] {
    let (board, heights) = (&landing.board, landing.board.heights());
    let lowest = heights.into_iter().fold(u32::MAX, u32::min);
    let mut lows = (0..WIDTH).filter(|&c| heights[c] == lowest);
    let well = lows.next().filter(|_| lows.next().is_none());

    let (mut stack, mut ready) = (*board.columns(), 0);
    if let Some(well) = well {
        let side = |c: usize| heights.get(c).copied().unwrap_or(Board::MAX_HEIGHT);
        stack[well] |= (1 << side(well.wrapping_sub(1)).min(side(well + 1))) - (1 << lowest);
        let others = (0..WIDTH).filter(|&c| c != well).fold(!0, |rows, c| rows & stack[c]);
        ready = (others >> lowest).count_ones();
    }
    let stack = Board::with_full_rows(stack);
    let wall = (1 << rules.height()) - 1;
    let walled = || [wall].into_iter().chain(*stack.columns()).chain([wall]);
    let transitions =
        walled().zip(walled().skip(1)).map(|(left, right)| (left ^ right).count_ones());
    let steps = stack.steps(Board::MAX_HEIGHT as i32);
    let (high, excessive) = levels(rules);
    let of_size = |lines| u32::from(landing.lines == lines);
    [
        of_size(1),
        of_size(2),
        of_size(3),
        of_size(4),
        landing.lines * board.height().saturating_sub(high),
        transitions.sum(),
        stack.wells(),
        steps.iter().map(|step| step.unsigned_abs()).sum(),
        ready,
        ready.min(4),
        u32::from(well == Some(0) || well == Some(WIDTH - 1)),
        board.height().saturating_sub(excessive),
        u32::from(held == Some(Piece::I)),
    ]
    .map(|count| count as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Placement;

    #[test]
    fn a_well_at_the_wall_costs_nothing_and_its_rows_are_ready() {
        let board: Board = ["#########."; 5].join("/").parse().unwrap();
        let rules = Rules::default();
        let kept = rules.land(&board, Piece::O, Placement::new(0, 0).unwrap()).unwrap();
        let expected = [0, 0, 0, 0, 0, 30, 0, 2, 5, 4, 1, 0, 1];
        assert_eq!(features(rules, &kept, Some(Piece::I)), expected.map(|count| count as f32));
        let tetris = rules.land(&board, Piece::I, Placement::new(1, 9).unwrap()).unwrap();
        let expected = [0, 0, 0, 1, 0, 38, 0, 0, 1, 1, 1, 0, 0];
        assert_eq!(features(rules, &tetris, None), expected.map(|count| count as f32));
    }
}
