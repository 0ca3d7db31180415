//! From positions to the boards that a network scores, and from its outputs to moves.
//!
//! Each action of each position gets a word, its *outcome*:
//!
//! | Bits | Hold |
//! |---|---|
//! | 0 to 2 | The lines that it clears |
//! | 3 | Whether it is a candidate: allowed, and on the shortlist if there is one |
//! | 4 | Whether it has a score: it is a candidate and does not lose |
//! | 5 to 31 | Where its score lies among the network's outputs |

use super::{
    encode::{Encoding, write_inputs},
    game::{exists, fits, land, read_board},
    loss::place_of_action,
    teacher::heuristic_score,
    *,
};
use crate::{
    game::{ACTIONS, WIDTH},
    network::Head,
};

const CANDIDATE: u32 = 1 << 3;
pub const SCORED: u32 = 1 << 4;

/// Positions in a workgroup, which has a thread for each of their actions.
pub const POSITIONS_IN_GROUP: usize = 4;

/// Words of a position that the host sends: its board, its piece, its allowed actions as 64 bits,
/// its first row of inputs, and its number of rows.
pub const POSITION_WORDS: usize = WIDTH + 5;

/// What a position's threads are to do.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Request {
    /// False for spare threads, which only keep the others company at the barrier.
    pub wanted: bool,
    /// The position's number among the outcomes, and its board's first word.
    pub position: usize,
    pub board: usize,
    pub piece: usize,
    /// Whether this thread's action may be played.
    pub allowed: bool,
    /// The shortlist's length, or 0 for none.
    pub shortlist: usize,
    /// The position's rows of inputs. They must be enough for its candidates.
    pub first_row: usize,
    pub rows: usize,
    pub height: u32,
    pub clear_first: u32,
}

/// Makes one placement in each thread, shortlists them, encodes the boards that the candidates
/// leave, and writes the outcomes. A policy sees the position itself, in one row.
#[cube]
pub fn make_placements(
    request: Request,
    boards: &[u32],
    placements: &[u32],
    heuristic: &[f32],
    bits: &mut [u32],
    outcomes: &mut [u32],
    #[comptime] spec: Place,
) {
    let encoding = comptime![spec.encoding];
    let unit = UNIT_POS as usize;
    let action = unit % ACTIONS;
    let column = action % WIDTH;
    let placement = placements[request.piece * ACTIONS + action];
    let mut after = read_board(boards, request.board);
    let landing = land(&mut after, placement, column);
    let open = exists(placement) && request.allowed;
    let safe = open && fits(landing, request.height, request.clear_first);
    let mut merit = select(safe, 0.0f32, NO_SCORE);
    if open && request.shortlist > 0 {
        merit = heuristic_score(
            boards,
            request.board,
            placement,
            column,
            request.height,
            request.clear_first,
            heuristic,
            0usize,
        );
    }

    let mut merits = Shared::<[f32]>::new_slice(comptime![POSITIONS_IN_GROUP * ACTIONS]);
    merits[unit] = merit;
    sync_cube();
    // Among equals the lower action comes first, so every thread has a rank of its own.
    let mut rank = 0usize;
    for other in 0..ACTIONS {
        let theirs = merits[unit - action + other];
        rank += select(theirs > merit || (theirs == merit && other < action), 1usize, 0usize);
    }
    let candidate = merit > NO_SCORE && (request.shortlist == 0 || rank < request.shortlist);
    let scored = candidate && safe;

    if request.wanted {
        let row = request.first_row + rank;
        let mut output = 4 * row;
        if encoding.has_piece {
            output = request.first_row * ACTIONS + place_of_action(action, ACTIONS, spec.by_column);
            if action == 0 {
                let (board, piece) = (read_board(boards, request.board), request.piece as u32);
                let start = request.first_row * encoding.words;
                write_inputs(&board, true, piece, bits, start, encoding);
            }
        } else if rank < request.rows {
            write_inputs(&after, scored, 0u32, bits, row * encoding.words, encoding);
        }
        outcomes[request.position * ACTIONS + action] = landing.lines
            | select(candidate, CANDIDATE, 0u32)
            | select(scored, SCORED, 0u32)
            | (output as u32) << 5;
    }
}

/// The score of an outcome, or [`NO_SCORE`].
#[cube]
pub fn score_of(outcome: u32, outputs: &[f32], #[comptime] head: Head) -> f32 {
    let mut score = NO_SCORE.runtime();
    if outcome & SCORED != 0 {
        score = outputs[(outcome >> 5) as usize];
        if comptime![head == Head::Risk] {
            score = -score;
        } else if comptime![head == Head::Value] {
            score += (outcome & 7) as f32;
        }
    }
    score
}

/// A position's best placement, found by a team; the lowest action number among equals.
/// [`ACTIONS`] and [`NO_SCORE`] stand for none.
#[cube]
pub fn best_of(
    outcomes: &[u32],
    position: usize,
    outputs: &[f32],
    #[comptime] head: Head,
) -> Choice {
    let mut best = ACTIONS.runtime();
    let mut highest = NO_SCORE.runtime();
    for action in range_stepped(member(), ACTIONS, TEAM) {
        let score = score_of(outcomes[position * ACTIONS + action], outputs, head);
        if score > highest {
            best = action;
            highest = score;
        }
    }
    team_best(best, highest)
}

/// [`make_placements`] for positions that the host sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub encoding: Encoding,
    /// How a policy's [outputs](super::loss::Outputs) lie.
    pub by_column: bool,
}

/// Gives each position's answer, with a team for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Choose {
    pub head: Head,
    /// Whether an answer is the score of every action. If not, it is three floats: the best action,
    /// its score, and the number of candidates.
    pub all_scores: bool,
}

impl Choose {
    pub fn floats(self) -> usize {
        if self.all_scores { ACTIONS } else { 3 }
    }
}

kernel!(Place => place(
    positions: u32, placements: u32, heuristic: f32; bits: u32, outcomes: u32;
    count, shortlist, height, clear_first
), |_| Workgroup::new(POSITIONS_IN_GROUP, ACTIONS));
kernel!(Choose => choose(outcomes: u32, outputs: f32; answers: f32; count), |_| TEAMS);

#[cube]
fn place(
    positions: &[u32],
    placements: &[u32],
    heuristic: &[f32],
    bits: &mut [u32],
    outcomes: &mut [u32],
    count: usize,
    shortlist: usize,
    height: usize,
    clear_first: usize,
    #[comptime] spec: Place,
) {
    let action = UNIT_POS as usize % ACTIONS;
    let position = CUBE_POS * POSITIONS_IN_GROUP + UNIT_POS as usize / ACTIONS;
    let board = min(position, count - 1) * POSITION_WORDS;
    let rest = board + WIDTH;
    let request = Request {
        wanted: position < count,
        position,
        board,
        piece: positions[rest] as usize,
        allowed: (positions[rest + 1 + action / 32] >> (action % 32) as u32) & 1 == 1,
        shortlist,
        first_row: positions[rest + 3] as usize,
        rows: positions[rest + 4] as usize,
        height: height as u32,
        clear_first: clear_first as u32,
    };
    make_placements(request, positions, placements, heuristic, bits, outcomes, spec);
}

#[cube]
fn choose(
    outcomes: &[u32],
    outputs: &[f32],
    answers: &mut [f32],
    count: usize,
    #[comptime] spec: Choose,
) {
    let position = min(team(), count - 1);
    let first = position * ACTIONS;
    if spec.all_scores {
        if team() < count {
            for action in range_stepped(member(), ACTIONS, TEAM) {
                answers[first + action] = score_of(outcomes[first + action], outputs, spec.head);
            }
        }
    } else {
        let mut own = 0u32;
        for action in range_stepped(member(), ACTIONS, TEAM) {
            own += (outcomes[first + action] & CANDIDATE).count_ones();
        }
        let candidates = team_sum(own as f32);
        let best = best_of(outcomes, position, outputs, spec.head);
        if team() < count && member() == 0 {
            answers[3 * position] = best.action as f32;
            answers[3 * position + 1] = best.score;
            answers[3 * position + 2] = candidates;
        }
    }
}
