//! The thesis's features on vectors of boards. `heuristic::thesis` is the plain twin.

use fearless_simd::{prelude::*, u8x32};

use super::{
    lanes::{Floats, Lanes},
    pool::Moves,
};
use crate::{
    game::{Rules, WIDTH},
    heuristic::thesis::divisors,
};

#[inline(always)]
pub(super) fn score<S: Simd, V: Lanes<S>>(
    simd: S,
    gains: &[f32],
    rules: Rules,
    moves: &Moves<V>,
) -> Floats<S> {
    let mut scaled = divisors(rules);
    for (scaled, gain) in scaled.iter_mut().zip(gains) {
        *scaled = gain / *scaled;
    }
    let columns = &moves.columns;
    let (zero, one) = (V::of(simd, 0), V::of(simd, 1));
    let (mut heights, mut gaps, mut hole_tops) = ([zero; WIDTH], [zero; WIDTH], [zero; WIDTH]);
    let (mut height_sum, mut height_squares, mut highest) = (zero, zero, zero);
    for c in 0..WIDTH {
        let solid = columns[c].fill_down();
        heights[c] = solid.count_ones();
        gaps[c] = solid ^ columns[c];
        hole_tops[c] = gaps[c] & (columns[c] >> 1);
        height_sum += heights[c];
        height_squares += heights[c] * heights[c];
        highest = highest.max(heights[c]);
    }

    let (mut step_sum, mut step_squares, mut seen, mut pits) = (zero, zero, zero, zero);
    let mut left_side = V::of(simd, 3);
    for c in 0..WIDTH - 1 {
        let (rise, fall) =
            (heights[c + 1].saturating_sub(heights[c]), heights[c].saturating_sub(heights[c + 1]));
        let step = rise | fall;
        step_sum += step;
        step_squares += step * step;
        // Bits 0, 1 and 2 stand for the steps −1, 0 and 1.
        let place = (rise + V::of(simd, 2) - fall).min(V::of(simd, 4));
        seen |= place.look_up(simd, [0, 1, 2, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        // Three 4-bit counters, for pits with 0, 1 and 2 deep sides. The two tables' entries multiply.
        let left = left_side
            .min(V::of(simd, 4))
            .look_up(simd, [0, 0, 1, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        let right = rise
            .min(V::of(simd, 3))
            .look_up(simd, [0, 0, 1, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        pits += left * right;
        left_side = fall;
    }

    let mut score = Floats::zero(simd);
    score.add(scaled[0], height_sum.floats());
    score.add(scaled[1], height_squares.floats().sqrt());
    score.add(scaled[2], step_sum.floats());
    score.add(scaled[3], step_squares.floats().sqrt());
    score.add(scaled[4], highest.floats());
    score.add(scaled[5], (highest * highest).floats());
    let (holes, weighted_holes) = holes_under(simd, hole_tops, &gaps);
    score.add(scaled[6], holes.floats());
    score.add(scaled[7], weighted_holes);
    if scaled[8] != 0.0 {
        score.add(scaled[8], hole_cover(simd, hole_tops, &gaps, columns).floats());
    }
    score.add(scaled[9], (!seen >> 2 & one).floats());
    score.add(scaled[10], (!seen & one).floats());
    score.add(scaled[11], (!seen >> 1 & one).floats());
    for deep_sides in 0..3 {
        let count = (pits >> (4 * deep_sides)) & V::of(simd, 15);
        score.add(scaled[12 + deep_sides as usize], (count * count).floats());
    }
    score
}

/// The holes in the runs whose top cells are `cells`: their number, and the sum of 2^−(depth + 1).
#[inline(always)]
fn holes_under<S: Simd, V: Lanes<S>>(
    simd: S,
    mut cells: [V; WIDTH],
    gaps: &[V; WIDTH],
) -> (V, Floats<S>) {
    let (mut count, mut weighted, mut weight) = (V::of(simd, 0), Floats::zero(simd), 0.5);
    loop {
        let (mut ones, mut rest) = (u8x32::splat(simd, 0), V::of(simd, 0));
        for (cells, &gaps) in cells.iter_mut().zip(gaps) {
            ones += cells.byte_ones();
            *cells = (*cells >> 1) & gaps;
            rest |= *cells;
        }
        count += V::sum_bytes(ones);
        weighted.add(weight, V::sum_bytes(ones).floats());
        weight /= 2.0;
        if !rest.any(simd) {
            return (count, weighted);
        }
    }
}

/// Counts each hole once for every cell of the filled run above it.
#[inline(always)]
fn hole_cover<S: Simd, V: Lanes<S>>(
    simd: S,
    mut tops: [V; WIDTH],
    gaps: &[V; WIDTH],
    columns: &[V; WIDTH],
) -> V {
    let mut total = V::of(simd, 0);
    let mut above = *columns;
    loop {
        total += holes_under(simd, tops, gaps).0;
        let mut rest = V::of(simd, 0);
        for (top, above) in tops.iter_mut().zip(&mut above) {
            *above >>= 1;
            *top &= *above >> 1;
            rest |= *top;
        }
        if !rest.any(simd) {
            return total;
        }
    }
}
