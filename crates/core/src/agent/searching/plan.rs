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

    fn is_solved(&self, (board, used): &Self::State) -> bool {
        *board == Board::EMPTY && *used > 0
    }

    /// Every row that holds a cell must be filled, and the cells in all must make whole rows.
    fn bound(&self, (board, used): &Self::State) -> Option<u32> {
        let cells: u32 = board.columns().iter().map(|column| column.count_ones()).sum();
        let rows = board.columns().iter().fold(0, |rows, column| rows | column).count_ones();
        let least = (WIDTH as u32 * rows - cells).div_ceil(4).max(u32::from(*used == 0));
        let left = &self.pieces[*used as usize..];
        (least..=left.len() as u32).find(|&count| {
            let total = cells + 4 * count;
            total.is_multiple_of(WIDTH as u32)
                && can_balance(board, &left[..count as usize])
                && can_fill_chambers(board, total / WIDTH as u32)
        })
    }

    /// Holes count most, then an uneven surface.
    fn awkwardness(&self, (board, _): &Self::State) -> u32 {
        let steps: u32 = board.steps(4).iter().map(|step| step.unsigned_abs()).sum();
        8 * board.hole_counts().iter().sum::<u32>() + steps
    }
}

/// Whether `pieces` can leave as many cells in even columns as in odd ones, as whole rows do.
/// J and L always shift that balance by 2. A T can shift it by 2, and an I by 4.
fn can_balance(board: &Board, pieces: &[Piece]) -> bool {
    let lead = |[even, odd]: &[u32; 2]| even.count_ones() as i32 - odd.count_ones() as i32;
    let shifts =
        board.columns().as_chunks().0.iter().map(lead).sum::<i32>().unsigned_abs() as usize / 2;
    let count = |wanted| pieces.iter().filter(|&&piece| piece == wanted).count();
    let (forced, free) = (count(Piece::J) + count(Piece::L), count(Piece::T));
    shifts <= forced + free + 2 * count(Piece::I)
        && (free > 0 || (shifts + forced).is_multiple_of(2))
}

/// No piece can cross between two columns that between them fill all of the `rows` to be cleared,
/// so the gaps to the left of such a wall must make whole pieces.
fn can_fill_chambers(board: &Board, rows: u32) -> bool {
    let mut gaps = 0;
    board.columns().windows(2).all(|pair| {
        gaps += rows - pair[0].count_ones();
        (pair[0] | pair[1]).count_ones() < rows || gaps.is_multiple_of(4)
    })
}

/// Searches for placements of the first of `pieces`, in order, that leave `board` empty.
/// At least one is placed, so from the empty board it plans a perfect clear.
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
    use rand::seq::IteratorRandom;

    use super::*;
    use crate::{
        game::{Purpose, samples},
        search::Outcome,
    };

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

    /// The boards on the way to an empty one, from pieces dropped at random into `rows` rows until
    /// they happen to fill them. Each comes with the pieces that finish it.
    fn clearable(rows: u32, seed: u64) -> Vec<(Board, Vec<Piece>)> {
        let (rules, mut generator) = (Rules::default(), Purpose::Probe.stream(seed, 0));
        loop {
            let (mut board, mut room, mut trail) =
                (Board::EMPTY, rows, Vec::<(Board, Vec<Piece>)>::new());
            while room > 0 {
                let drops = Piece::ALL.into_iter().flat_map(|piece| {
                    piece.placements().iter().filter_map(move |placement| {
                        Some((piece, rules.land(&board, piece, placement)?))
                    })
                });
                let fits = drops.filter(|(_, landing)| {
                    landing.row + landing.piece_height <= room
                        && landing.board.holes().iter().filter(|&&holes| holes != 0).count() < 2
                });
                let Some((piece, landing)) = fits.choose(&mut generator) else { break };
                trail.push((board, Vec::new()));
                trail.iter_mut().for_each(|(_, pieces)| pieces.push(piece));
                (board, room) = (landing.board, room - landing.lines);
            }
            if room == 0 {
                return trail;
            }
        }
    }

    #[test]
    fn the_bound_never_passes_a_known_plan() {
        for seed in 0..100 {
            for (board, pieces) in clearable(if seed % 2 == 0 { 2 } else { 4 }, seed) {
                let bound =
                    Clearing { rules: Rules::default(), pieces: &pieces }.bound(&(board, 0));
                assert!(
                    bound.is_some_and(|bound| bound as usize <= pieces.len()),
                    "{board:?} {pieces:?}"
                );
            }
        }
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
