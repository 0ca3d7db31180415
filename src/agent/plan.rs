//! Planning the fewest placements of known pieces that empty the board.

use crate::{
    game::{Board, Piece, Placement, Rules, WIDTH},
    search::{Order, Puzzle, Solution, a_star},
};

struct Clearing<'a> {
    rules: Rules,
    pieces: &'a [Piece],
}

impl Puzzle for Clearing<'_> {
    /// The board, and the number of pieces used.
    type State = (Board, u32);
    type Move = Placement;

    fn moves(&self, &(board, used): &Self::State) -> Vec<(Placement, Self::State)> {
        let Some(&piece) = self.pieces.get(used as usize) else { return Vec::new() };
        let land = |placement| {
            Some((placement, (self.rules.land(&board, piece, placement)?.board, used + 1)))
        };
        piece.placements().iter().filter_map(land).collect()
    }

    fn is_solved(&self, (board, _): &Self::State) -> bool {
        *board == Board::EMPTY
    }

    /// Every row that holds a cell must be filled, and the cells in all must make whole rows.
    fn bound(&self, (board, used): &Self::State) -> Option<u32> {
        let cells: u32 = board.columns().iter().map(|column| column.count_ones()).sum();
        let rows = board.columns().iter().fold(0, |rows, column| rows | column).count_ones();
        let least = (WIDTH as u32 * rows - cells).div_ceil(4);
        let pieces =
            (least..least + 5).find(|pieces| (cells + 4 * pieces).is_multiple_of(WIDTH as u32))?;
        (used + pieces <= self.pieces.len() as u32).then_some(pieces)
    }

    /// Holes count most, then an uneven surface.
    fn awkwardness(&self, (board, _): &Self::State) -> u32 {
        let steps: u32 = board.steps(4).iter().map(|step| step.unsigned_abs()).sum();
        8 * board.hole_counts().iter().sum::<u32>() + steps
    }
}

/// Searches for placements of the first of `pieces`, in order, that leave `board` empty.
pub(crate) fn plan(
    rules: Rules,
    board: Board,
    pieces: &[Piece],
    order: Order,
    limit: u32,
) -> Solution<Placement> {
    a_star(&Clearing { rules, pieces }, (board, 0), order, limit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{game::samples, search::Outcome};

    /// The fewest placements, by trying them all.
    fn fewest(rules: Rules, board: Board, pieces: &[Piece]) -> Option<usize> {
        if board == Board::EMPTY {
            return Some(0);
        }
        let (&piece, rest) = pieces.split_first()?;
        let landings =
            piece.placements().iter().filter_map(|placement| rules.land(&board, piece, placement));
        Some(1 + landings.filter_map(|landing| fewest(rules, landing.board, rest)).min()?)
    }

    proptest! {
        #![proptest_config(samples::config(150))]
        #[test]
        fn it_agrees_with_trying_everything(
            board in prop::sample::select(vec!["######....", "##........", "######..../######....", "########../########..", "#######.../#######.../######....", "####....../####......", "###......."]),
            pieces in prop::collection::vec(prop::sample::select(Piece::ALL.to_vec()), 0..=3),
        ) {
            let (rules, board) = (Rules::default(), board.parse().unwrap());
            let (found, plain) = (plan(rules, board, &pieces, Order::Shortest, u32::MAX), fewest(rules, board, &pieces));
            prop_assert_eq!(found.outcome, if plain.is_some() { Outcome::Solved } else { Outcome::Impossible });
            prop_assert_eq!(found.moves.len(), plain.unwrap_or(0));
            prop_assert_eq!(plan(rules, board, &pieces, Order::Greedy, u32::MAX).outcome, found.outcome);
        }
    }
}
