//! Naming a death. The rules look at the boards and pieces alone, so any agent and judge get the
//! same names.

use crate::game::{Board, Piece, Placement, Position, Rules, WIDTH};

/// The fewest pieces that make a run.
const SHORTEST_RUN: usize = 8;

/// In the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    NeedlessLoss,
    Tower,
    DeepWell,
    RunOfSAndZ,
    BuriedHoles,
    RoughSurface,
}

impl Cause {
    pub const ALL: [Self; 6] = [
        Self::NeedlessLoss,
        Self::Tower,
        Self::DeepWell,
        Self::RunOfSAndZ,
        Self::BuriedHoles,
        Self::RoughSurface,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NeedlessLoss => "a needless loss",
            Self::Tower => "a tower",
            Self::DeepWell => "a deep well",
            Self::RunOfSAndZ => "a run of S and Z",
            Self::BuriedHoles => "buried holes",
            Self::RoughSurface => "a rough surface",
        }
    }

    pub fn meaning(self, rules: Rules) -> String {
        let (far, rows) = (far(rules), holed_rows(rules));
        match self {
            Self::NeedlessLoss => {
                "It gave up or overflowed, though a safe placement was open.".into()
            }
            Self::Tower => format!(
                "In the last climb, a column stood {far} or more above the median, or above low ground on both sides."
            ),
            Self::DeepWell => format!(
                "In the last climb, up to 3 columns lay {far} or more below both their neighbours."
            ),
            Self::RunOfSAndZ => "Over half the pieces of the last climb were S or Z.".into(),
            Self::BuriedHoles => format!("In the last climb, {rows} or more rows had holes."),
            Self::RoughSurface => "The stack rose with few holes, and no well or tower.".into(),
        }
    }

    /// That of a game whose last `moves` are given.
    pub fn of(rules: Rules, moves: &[(Position, Option<Placement>)]) -> Self {
        let (last, _) = moves[moves.len() - 1];
        // Near the top every board is a mess, so it is judged as it last passed two thirds of the way.
        let passed = |rows: u32| {
            let below = moves.iter().rposition(|(position, _)| position.board.height() < rows);
            below.map_or(0, |index| (index + 1).min(moves.len() - 1))
        };
        let board = moves[passed(rules.height() - rules.height() / 3)].0.board;
        let climb =
            &moves[passed(rules.height() / 2).min(moves.len().saturating_sub(SHORTEST_RUN))..];
        let skew = climb.iter().filter(|(at, _)| matches!(at.piece, Piece::S | Piece::Z)).count();
        let holed = board.holes().into_iter().fold(0, |rows, column| rows | column).count_ones();
        let fits = |cause: &Self| match cause {
            Self::NeedlessLoss => !rules.safe_moves(&last).is_empty(),
            Self::Tower => tallest_tower(&board) >= far(rules),
            Self::DeepWell => deepest_well(&board) >= far(rules),
            Self::RunOfSAndZ => climb.len() >= SHORTEST_RUN && 2 * skew > climb.len(),
            Self::BuriedHoles => holed >= holed_rows(rules),
            Self::RoughSurface => true,
        };
        Self::ALL.into_iter().find(fits).unwrap_or(Self::RoughSurface)
    }
}

/// The rows that make a tower high or a well deep.
fn far(rules: Rules) -> u32 {
    rules.height() / 5 + 2
}

fn holed_rows(rules: Rules) -> u32 {
    (rules.height() / 5).max(1)
}

/// How far a column stands above the median, or above two columns side by side on each hand.
fn tallest_tower(board: &Board) -> u32 {
    let heights = board.heights();
    let ground =
        |side: &[u32]| side.windows(2).map(|pair| pair[0].max(pair[1])).fold(u32::MAX, u32::min);
    let rise =
        |c: usize| heights[c].saturating_sub(ground(&heights[..c]).max(ground(&heights[c + 1..])));
    let mut sorted = heights;
    sorted.sort_unstable();
    (0..WIDTH).map(rise).fold(board.height() - sorted[WIDTH / 2], u32::max)
}

fn deepest_well(board: &Board) -> u32 {
    let heights = board.heights();
    let at = |c: usize| heights.get(c).copied().unwrap_or(u32::MAX);
    let depth = |(first, floor): (usize, &[u32])| {
        let rim = at(first.wrapping_sub(1)).min(at(first + floor.len()));
        rim.saturating_sub(floor.iter().copied().fold(0, u32::max))
    };
    (1..=3).flat_map(|width| heights.windows(width).enumerate()).map(depth).fold(0, u32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Overflow;

    #[test]
    fn each_kind_is_told_from_the_board_two_thirds_up() {
        let rules = Rules::new(10, Overflow::FitFirst).unwrap();
        let board = |columns| Board::from_columns(columns).unwrap();
        let full = board([1023, 1023, 1023, 1023, 0, 1023, 1023, 1023, 1023, 1023]);
        let slope = [127, 127, 63, 63, 31, 15, 7, 3, 1, 0];
        let cause = |columns, piece, last| {
            let mut moves = vec![(Position::new(Board::EMPTY, piece), None); SHORTEST_RUN];
            moves.push((Position::new(board(columns), piece), None));
            moves.push((Position::new(last, Piece::O), None));
            Cause::of(rules, &moves)
        };
        let found = [
            cause(slope, Piece::T, board(slope)),
            cause([1, 3, 1, 127, 3, 1, 1, 3, 1, 0], Piece::T, full),
            cause([127, 63, 63, 31, 31, 31, 31, 31, 31, 0], Piece::T, full),
            cause(slope, Piece::Z, full),
            cause([125, 123, 63, 63, 31, 15, 7, 3, 1, 0], Piece::T, full),
            cause(slope, Piece::T, full),
        ];
        assert_eq!(found, Cause::ALL);
        let wide = [0, 1, 63, 127, 127, 127, 127, 63, 1, 0];
        assert_eq!(cause(wide, Piece::T, full), Cause::Tower);
    }
}
