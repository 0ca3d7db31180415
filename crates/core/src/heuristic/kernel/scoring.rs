//! The features for keeping a well open, on vectors of boards. `heuristic::scoring` is the plain twin.

use fearless_simd::{prelude::*, u8x32};

use super::{
    dt::wells,
    lanes::{Floats, Lanes},
    pool::Moves,
};
use crate::{
    game::{Rules, WIDTH},
    heuristic::scoring::levels,
};

/// All but `holds_i`, which is the same for every placement of a position.
#[inline(always)]
pub(super) fn score<S: Simd, V: Lanes<S>>(
    simd: S,
    gains: &[f32],
    rules: Rules,
    moves: &Moves<V>,
) -> Floats<S> {
    let (zero, one, columns) = (V::of(simd, 0), V::of(simd, 1), &moves.columns);
    let (mut solids, mut lowest, mut highest) = ([zero; WIDTH], !zero, zero);
    for c in 0..WIDTH {
        solids[c] = columns[c].fill_down();
        lowest &= solids[c];
        highest |= solids[c];
    }
    let mut lows = zero;
    for solid in solids {
        lows += solid.simd_eq(lowest).select(one, zero);
    }
    // The rows above the well's top, if there is a well.
    let open = lows.simd_eq(one).select(!lowest, zero);

    let (mut stack, mut ready, mut at_wall) = (*columns, open, zero);
    let (mut changes, mut steps, mut before) = (u8x32::splat(simd, 0), u8x32::splat(simd, 0), zero);
    for c in 0..WIDTH {
        let well = solids[c].simd_eq(lowest).select(open, zero);
        let left = if c == 0 { !zero } else { solids[c - 1] };
        let right = if c == WIDTH - 1 { !zero } else { solids[c + 1] };
        stack[c] |= well & left & right;
        ready &= columns[c] | well;
        let solid = solids[c] | stack[c];
        if c > 0 {
            changes += (stack[c] ^ stack[c - 1]).byte_ones();
            steps += (solid ^ before).byte_ones();
        }
        if c == 0 || c == WIDTH - 1 {
            at_wall |= well.min(one);
        }
        before = solid;
    }
    let touching_walls = V::sum_bytes(stack[0].byte_ones() + stack[WIDTH - 1].byte_ones());
    let transitions = V::sum_bytes(changes) + V::of(simd, 2 * rules.height()) - touching_walls;
    let (top, ready, (high, excessive)) = (highest.count_ones(), ready.count_ones(), levels(rules));

    let mut score = Floats::zero(simd);
    for (lines, &gain) in (1..=4).zip(gains) {
        score.add(gain, moves.lines.simd_eq(V::of(simd, lines)).select(one, zero).floats());
    }
    score.add(gains[4], (moves.lines * top.saturating_sub(V::of(simd, high))).floats());
    score.add(gains[5], transitions.floats());
    score.add(gains[6], wells(simd, &stack).floats());
    score.add(gains[7], V::sum_bytes(steps).floats());
    score.add(gains[8], ready.floats());
    score.add(gains[9], ready.min(V::of(simd, 4)).floats());
    score.add(gains[10], at_wall.floats());
    score.add(gains[11], top.saturating_sub(V::of(simd, excessive)).floats());
    score
}
