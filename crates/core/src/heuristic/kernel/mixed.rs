//! Any features of the catalogue on vectors of boards. A family with no gains is not counted.

use fearless_simd::{prelude::*, u8x32};

use super::{
    dt,
    lanes::{Floats, Lanes},
    pool::Moves,
    scoring, thesis,
};
use crate::{
    game::Rules,
    heuristic::catalogue::{
        AGGREGATE_HEIGHT, BUMPINESS, DT, HOLES, LEN, OTHERS, ROWS_CLEARED, SCORING, THESIS,
        any_gain,
    },
};

#[inline(always)]
pub(super) fn score<S: Simd, V: Lanes<S>>(
    simd: S,
    gains: &[f32; LEN],
    rules: Rules,
    moves: &Moves<V>,
) -> Floats<S> {
    let mut score = Floats::zero(simd);
    // Holes alone come cheaply from the heights, without the rest of their family.
    let counts_dt = any_gain(&gains[..HOLES]) || any_gain(&gains[HOLES + 1..DT.end]);
    let mut others = Floats::zero(simd);
    others.add(gains[ROWS_CLEARED], moves.lines.floats());
    if counts_dt {
        score = dt::score(simd, &gains[DT], rules, moves);
    }
    if !counts_dt || any_gain(&gains[AGGREGATE_HEIGHT..OTHERS.end]) {
        let zero = V::of(simd, 0);
        let (mut total, mut bumpiness, mut left, mut cells) =
            (zero, zero, zero, u8x32::splat(simd, 0));
        for (c, &column) in moves.columns.iter().enumerate() {
            let height = column.fill_down().count_ones();
            total += height;
            cells += column.byte_ones();
            if c > 0 {
                bumpiness += height.saturating_sub(left) | left.saturating_sub(height);
            }
            left = height;
        }
        if !counts_dt {
            score.add(gains[HOLES], (total - V::sum_bytes(cells)).floats());
        }
        others.add(gains[AGGREGATE_HEIGHT], total.floats());
        others.add(gains[BUMPINESS], bumpiness.floats());
    }
    if any_gain(&gains[THESIS]) {
        score.add(1.0, thesis::score(simd, &gains[THESIS], rules, moves));
    }
    score.add(1.0, others);
    if any_gain(&gains[SCORING]) {
        score.add(1.0, scoring::score(simd, &gains[SCORING], rules, moves));
    }
    score
}
