//! From raw rows to a batch: picking, mirroring, encoding, masking and making the targets.

use super::{
    encode::{Encoding, write_inputs},
    game::{exists, fits, land, mirror, mirrored_action, mirrored_piece, read_board, slot_of},
    optimizer::begin_step,
    round::{HELD, REPLAY, random},
    teacher::{
        CLEAR_FIRST, HEIGHT, LEAST_WEIGHT, LINEAR, LOWEST_LOGIT, SOFT, STORED, TEACHER,
        TEMPERATURE, heuristic_score,
    },
    *,
};
use crate::{
    engine::loss::MASKED,
    game::{ACTIONS, MAX_PLACEMENTS, WIDTH},
};

/// Samples in a workgroup of [`Label`].
const SAMPLES_IN_GROUP: usize = 4;

/// Makes the inputs and targets of a policy or afterstate head, with a thread for each action of
/// each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub encoding: Encoding,
    pub afterstates: bool,
    /// The network's own overflow rule.
    pub clear_first: bool,
    /// Takes the rows in order, and follows each sample's targets with a 1 for each placement that
    /// agrees with the teacher.
    pub validating: bool,
}

/// Makes the inputs of rows that hold their own targets, with a thread for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unpack {
    pub encoding: Encoding,
    /// Draws the rows at random and mirrors every other one, as self-play does. The schedule then
    /// has a [`round`](super::round) for each step in place of its picks.
    pub draws: bool,
}

/// Copies a part's inputs and targets from a batch that the host has encoded, with a thread for each word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch;

kernel!(Label => label(
    rows: u32, placements: u32, teachers: f32; schedule: u32, bits: u32, targets: f32;
    stride, picks, batch, count
), |_| Workgroup::new(SAMPLES_IN_GROUP, ACTIONS));
kernel!(Fetch => fetch(
    batch: u32; schedule: u32, bits: u32, targets: f32; first_word, words, first_target, count));
kernel!(Unpack => unpack(
    rows: u32; schedule: u32, bits: u32, targets: f32; stride, picks, pitch, first, count
));

#[cube]
fn label(
    rows: &[u32],
    placements: &[u32],
    teachers: &[f32],
    schedule: &mut [u32],
    bits: &mut [u32],
    targets: &mut [f32],
    stride: usize,
    picks: usize,
    batch: usize,
    count: usize,
    #[comptime] spec: Label,
) {
    let unit = UNIT_POS as usize;
    let action = unit % ACTIONS;
    let wanted = CUBE_POS * SAMPLES_IN_GROUP + unit / ACTIONS;
    // Spare threads repeat the last sample, so that all reach the barriers.
    let sample = min(wanted, count - 1);
    let mut pick = (picks + sample) as u32;
    if comptime![!spec.validating] {
        // A row's number, with the top bit set if it is to be mirrored.
        let step = begin_step(schedule);
        pick = schedule[picks + step * batch + sample];
    }
    let flip = pick >> 31 == 1;
    let start = (pick & 0x7fff_ffff) as usize * stride;
    let tag = rows[start + WIDTH];
    let piece = tag & 255;
    let chosen = ((tag >> 8) & 255) as usize;
    let teacher = (tag >> 16) as usize * TEACHER;
    let height = teachers[teacher + HEIGHT] as u32;
    let clear_first = teachers[teacher + CLEAR_FIRST] as u32;

    let placement = placements[piece as usize * ACTIONS + action];
    let mut after = read_board(rows, start);
    let landing = land(&mut after, placement, action % WIDTH);
    let safe = exists(placement) && fits(landing, height, clear_first);
    let mut score = NO_SCORE.runtime();
    if safe {
        if teachers[teacher + STORED] != 0.0 {
            score = f32::reinterpret(rows[start + comptime![WIDTH + 1] + action]);
        } else if teachers[teacher + LINEAR] != 0.0 {
            let column = action % WIDTH;
            score = heuristic_score(
                rows,
                start,
                placement,
                column,
                height,
                clear_first,
                teachers,
                teacher,
            );
        }
    }

    let mut scores = Shared::<[f32]>::new_slice(comptime![SAMPLES_IN_GROUP * ACTIONS]);
    let mut shares = Shared::<[f32]>::new_slice(comptime![SAMPLES_IN_GROUP * ACTIONS]);
    let first = unit - action;
    scores[unit] = score;
    sync_cube();
    let mut highest = NO_SCORE.runtime();
    for other in 0..ACTIONS {
        highest = max(highest, scores[first + other]);
    }
    let mut share = select(safe, teachers[teacher + LEAST_WEIGHT], 0.0f32);
    if score > NO_SCORE {
        let logit = (score - highest) / teachers[teacher + TEMPERATURE];
        share = select(logit > teachers[teacher + LOWEST_LOGIT], logit.exp(), share);
    }
    shares[unit] = share;
    sync_cube();
    let mut target = select(action == chosen, 1.0f32, 0.0f32);
    if teachers[teacher + SOFT] != 0.0 && scores[first + chosen] > NO_SCORE {
        let mut total = 0.0f32;
        for other in 0..ACTIONS {
            total += shares[first + other];
        }
        target = share / total;
    }

    let slots = comptime![if spec.afterstates { MAX_PLACEMENTS } else { ACTIONS }];
    let mut slot = slot_of(placement);
    if comptime![!spec.afterstates] {
        slot = select(flip, mirrored_action(placement), action);
    }
    if wanted < count && slot < slots {
        let at = sample * comptime![if spec.validating { 2 * slots } else { slots }] + slot;
        targets[at] = select(safe, target, MASKED);
        if comptime![spec.validating] {
            let ties = score > NO_SCORE && highest - score <= 1e-6f32 * highest.abs();
            targets[at + slots] = select(action == chosen || ties, 1.0f32, 0.0f32);
        }

        if comptime![spec.afterstates] {
            let relief = comptime![u32::from(spec.clear_first || spec.validating)];
            let shown = safe && fits(landing, spec.encoding.height, relief);
            if flip {
                mirror(&mut after);
            }
            let row = (sample * slots + slot) * spec.encoding.words;
            write_inputs(&after, shown, piece, bits, row, spec.encoding);
        } else if action == 0 {
            let mut board = read_board(rows, start);
            if flip {
                mirror(&mut board);
            }
            let seen = select(flip, mirrored_piece(piece), piece);
            write_inputs(&board, true, seen, bits, sample * spec.encoding.words, spec.encoding);
        }
    }
}

#[cube]
fn unpack(
    rows: &[u32],
    schedule: &mut [u32],
    bits: &mut [u32],
    targets: &mut [f32],
    stride: usize,
    picks: usize,
    pitch: usize,
    first: usize,
    count: usize,
    #[comptime] spec: Unpack,
) {
    let sample = thread();
    if sample < count {
        let own = picks + begin_step(schedule) * pitch;
        let number = first + sample;
        let row = if comptime![spec.draws] {
            random(&*schedule, own, number as u32, REPLAY) % schedule[own + HELD]
        } else {
            schedule[own + number]
        };
        let start = row as usize * stride;
        let mut board = read_board(rows, start);
        if spec.draws && number % 2 == 1 {
            mirror(&mut board);
        }
        write_inputs(&board, true, 0u32, bits, sample * spec.encoding.words, spec.encoding);
        targets[sample] = f32::reinterpret(rows[start + WIDTH]);
    }
}

#[cube]
fn fetch(
    batch: &[u32],
    schedule: &mut [u32],
    bits: &mut [u32],
    targets: &mut [f32],
    first_word: usize,
    words: usize,
    first_target: usize,
    count: usize,
    #[comptime] _spec: Fetch,
) {
    begin_step(schedule);
    let index = thread();
    if index < words {
        bits[index] = batch[first_word + index];
    }
    if index < count {
        targets[index] = f32::reinterpret(batch[first_target + index]);
    }
}
