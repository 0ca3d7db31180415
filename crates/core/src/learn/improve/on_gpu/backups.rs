//! Self-play's backups: the twins of `Walk::back_up` and `Walk::sample_moves`.
//!
//! A round has a *lane* for each backup. A replayed step needs fixed shapes, so a lane's rows of
//! inputs are fixed too: the first `wide` lanes have a row for every placement, and the rest only
//! enough for the shortlist. The walkers take turns in the wide lanes.

use crate::{
    engine::gpu::kernels::{
        encode::Encoding,
        game::{holes, land, placements_of, read_board, top, write_board},
        moves::{POSITIONS_IN_GROUP, Place, Request, best_of, make_placements, score_of},
        round::{
            DEAL, EXPLORE, FIRST_PLACE, FIRST_WALKER, NOISE, OFFSET, PIECE, RESTART, RETURN,
            UNLISTED, random, this_round, uniform,
        },
        *,
    },
    game::{ACTIONS, MAX_PLACEMENTS, TIDY_ROWS, WIDTH},
    learn::improve::walkers::RETURNING,
    network::Head,
};

const PIECES: usize = 7;
const RETURNING_WALKERS: usize = RETURNING.0;
const RETURNING_CHANCE: f32 = RETURNING.1;

// The floats that describe a walk. Each walker's β follows them.
pub const GAMMA: usize = 0;
pub const CEILING: usize = 1;
/// The share of the risk to come that a tidy board keeps.
pub const KEPT: usize = 2;
pub const EXPLORING: usize = 3;
pub const CONTRAST: usize = 4;
pub const BETAS: usize = 5;

/// The logarithm of the smallest risk, as on the CPU.
const LEAST_LOG_RISK: f32 = -708.396_4;

/// Makes the placements of a round's lanes, with a thread for each action of each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    pub encoding: Encoding,
    /// Whether a lane has all 7 pieces, and not one at random.
    pub exact: bool,
}

/// Puts each lane's board and target in the buffer and moves its walker on, with a team for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BackUp {
    /// Value iteration, and not Q-learning or SARSA.
    pub exact: bool,
    pub sarsa: bool,
}

kernel!(Branch => branch(
    walkers: u32, placements: u32, heuristic: f32, schedule: u32; bits: u32, outcomes: u32;
    rounds, lanes, first, count, wide, shortlist, height, clear_first
), |_| Workgroup::new(POSITIONS_IN_GROUP, ACTIONS));
kernel!(BackUp => back_up(
    outcomes: u32, outputs: f32, placements: u32, walk: f32, starts: u32, schedule: u32;
    walkers: u32, buffer: u32;
    rounds, lanes, first, count, places, start_count, hard_count, height
), |_| TEAMS);

/// Which of the round's walkers a lane has.
#[cube]
fn turn_of(schedule: &[u32], round: usize, lane: usize, lanes: usize) -> usize {
    (lane + schedule[round + OFFSET] as usize) % lanes
}

#[cube]
fn dealt_piece(schedule: &[u32], round: usize, lane: usize) -> usize {
    random(schedule, round, lane as u32, DEAL) as usize % PIECES
}

/// The rows that the first `pieces` pieces take, at `most` for each.
#[cube]
fn rows_before(pieces: usize, most: usize) -> usize {
    let mut rows = 0usize;
    for piece in 0..pieces {
        rows += min(placements_of(piece), most);
    }
    rows
}

#[cube]
#[allow(clippy::too_many_arguments)]
fn branch(
    walkers: &[u32],
    placements: &[u32],
    heuristic: &[f32],
    schedule: &[u32],
    bits: &mut [u32],
    outcomes: &mut [u32],
    rounds: usize,
    lanes: usize,
    first: usize,
    count: usize,
    wide: usize,
    shortlist: usize,
    height: usize,
    clear_first: usize,
    #[comptime] spec: Branch,
) {
    let pieces = comptime![if spec.exact { PIECES } else { 1 }];
    let round = this_round(schedule, rounds);
    let position = CUBE_POS * POSITIONS_IN_GROUP + UNIT_POS as usize / ACTIONS;
    let earlier = min(position / pieces, count - 1);
    let lane = first + earlier;
    let walker = schedule[round + FIRST_WALKER] as usize + turn_of(schedule, round, lane, lanes);

    let mut piece = dealt_piece(schedule, round, lane);
    let mut first_row = earlier * MAX_PLACEMENTS;
    let mut rows = MAX_PLACEMENTS.runtime();
    if spec.exact {
        let most = select(lane < wide, MAX_PLACEMENTS, shortlist);
        let earlier_wide = min(lane, wide) - min(first, wide);
        piece = position % PIECES;
        first_row = earlier_wide * rows_before(PIECES, MAX_PLACEMENTS)
            + (earlier - earlier_wide) * rows_before(PIECES, shortlist)
            + rows_before(piece, most);
        rows = min(placements_of(piece), most);
    }
    let request = Request {
        wanted: position < count * pieces,
        position,
        board: walker * WIDTH,
        piece,
        allowed: true,
        shortlist: select(lane < schedule[round + UNLISTED] as usize, 0usize, shortlist),
        first_row,
        rows,
        height: height as u32,
        clear_first: clear_first as u32,
    };
    let place = comptime![Place { encoding: spec.encoding, by_column: false }];
    make_placements(request, walkers, placements, heuristic, bits, outcomes, place);
}

/// The twin of [`Risk::backup`](crate::network::Risk::backup), from each piece's log risk and the
/// highest of those. It stays in logarithms, as 32 bits cannot hold the smallest risks.
#[cube]
fn log_risk(board: &Array<u32>, risks: &Array<f32>, worst: f32, height: u32, walk: &[f32]) -> f32 {
    let mut sum = 0.0f32;
    for piece in 0..PIECES {
        sum += (risks[piece] - worst).exp();
    }
    let mut filled_rows = 0u32;
    let mut holed_rows = 0u32;
    for c in 0..WIDTH {
        filled_rows |= board[c];
        holed_rows |= holes(board[c]);
    }
    let tidy = top(filled_rows) <= TIDY_ROWS && holed_rows == 0;
    let mut risk = worst + (select(tidy, walk[KEPT], 1.0f32) * sum / 7.0).ln();
    if walk[CEILING] > 0.0 {
        let ceiling = -walk[CEILING] * (height + 3 - top(filled_rows)) as f32;
        risk = max(risk, ceiling) + (1.0 + (-(risk - ceiling).abs()).exp()).ln();
    }
    max(risk, LEAST_LOG_RISK)
}

/// Draws a piece with probability ∝ (its risk − `contrast` × the lowest risk)^β, given a `chance`
/// between 0 and 1.
#[cube]
fn lean_to_danger(risks: &Array<f32>, worst: f32, beta: f32, contrast: f32, chance: f32) -> usize {
    let mut lowest = worst;
    for piece in 0..PIECES {
        lowest = min(lowest, risks[piece]);
    }
    let mut totals = Array::<f32>::new(PIECES);
    let mut total = 0.0f32;
    for piece in 0..PIECES {
        let left = 1.0 - contrast * (lowest - risks[piece]).exp();
        total += (beta * (risks[piece] - worst + left.ln())).exp();
        totals[piece] = total;
    }
    let mut drawn = 0usize;
    for piece in 0..comptime![PIECES - 1] {
        drawn += select(totals[piece] <= chance * total, 1usize, 0usize);
    }
    drawn
}

#[cube]
#[allow(clippy::too_many_arguments)]
fn back_up(
    outcomes: &[u32],
    outputs: &[f32],
    placements: &[u32],
    walk: &[f32],
    starts: &[u32],
    schedule: &[u32],
    walkers: &mut [u32],
    buffer: &mut [u32],
    rounds: usize,
    lanes: usize,
    first: usize,
    count: usize,
    places: usize,
    start_count: usize,
    hard_count: usize,
    height: usize,
    #[comptime] spec: BackUp,
) {
    let head = comptime![if spec.exact { Head::Risk } else { Head::Value }];
    // Spare teams repeat the last lane, so that all reach the barriers.
    let index = min(team(), count - 1);
    let round = this_round(schedule, rounds);
    let lane = first + index;
    let item = lane as u32;
    let turn = turn_of(schedule, round, lane, lanes);
    let walker = schedule[round + FIRST_WALKER] as usize + turn;

    let mut piece = dealt_piece(schedule, round, lane);
    let mut position = index;
    let mut risks = Array::<f32>::new(PIECES);
    let mut worst = NO_SCORE.runtime();
    if spec.exact {
        for other in 0..PIECES {
            let own = (index * PIECES + other) * ACTIONS;
            let mut mine = NO_SCORE.runtime();
            for action in range_stepped(member(), ACTIONS, TEAM) {
                mine = max(mine, score_of(outcomes[own + action], outputs, head));
            }
            let score = team_max(mine);
            let risk = walk[GAMMA].ln() + min(-score, 0.0f32);
            risks[other] = select(score > NO_SCORE, risk, 0.0f32);
            worst = max(worst, risks[other]);
        }
        let chance = uniform(schedule, round, item, PIECE);
        piece = lean_to_danger(&risks, worst, walk[BETAS + walker], walk[CONTRAST], chance);
        position = index * PIECES + piece;
    }

    let explores = uniform(schedule, round, item, EXPLORE) < walk[EXPLORING];
    let mut detour = ACTIONS.runtime();
    let mut highest = NO_SCORE.runtime();
    if explores {
        for action in range_stepped(member(), ACTIONS, TEAM) {
            let score = score_of(outcomes[position * ACTIONS + action], outputs, head);
            // Noise alone makes every placement equally likely.
            let mut noisy = uniform(schedule, round, item, NOISE + action as u32);
            if spec.exact {
                noisy = score - max(-noisy.ln(), 1e-8f32).ln();
            }
            if score > NO_SCORE && noisy > highest {
                highest = noisy;
                detour = action;
            }
        }
    }
    let best = best_of(outcomes, position, outputs, head);
    let played = select(explores, team_best(detour, highest).action, best.action);

    if team() < count && member() == 0 {
        let mut board = read_board(&*walkers, walker * WIDTH);
        let mut target = 0.0f32;
        if spec.exact {
            target = log_risk(&board, &risks, worst, height as u32, walk);
        } else if played < ACTIONS {
            let judged = if spec.sarsa { played } else { best.action };
            target = walk[GAMMA] * score_of(outcomes[position * ACTIONS + judged], outputs, head);
        }

        let place = (schedule[round + FIRST_PLACE] as usize + turn) % places;
        write_board(&board, buffer, place * comptime![WIDTH + 1]);
        buffer[place * comptime![WIDTH + 1] + WIDTH] = u32::reinterpret(target);
        // The hard cases follow the starts.
        let returns = hard_count > 0
            && walker.is_multiple_of(RETURNING_WALKERS)
            && uniform(schedule, round, item, RETURN) < RETURNING_CHANCE;
        if returns {
            let hard = start_count + random(schedule, round, item, RESTART) as usize % hard_count;
            write_board(&read_board(starts, hard * WIDTH), walkers, walker * WIDTH);
        } else if played < ACTIONS {
            land(&mut board, placements[piece * ACTIONS + played], played % WIDTH);
            write_board(&board, walkers, walker * WIDTH);
        } else {
            let start = random(schedule, round, item, RESTART) as usize % start_count;
            write_board(&read_board(starts, start * WIDTH), walkers, walker * WIDTH);
        }
    }
}
