//! The `dt` features on vectors of boards. `heuristic::dt` is the plain twin.

use fearless_simd::{prelude::*, u8x32};

use super::{
    lanes::{Floats, Lanes},
    pool::Moves,
};
use crate::game::{Rules, WIDTH};

#[inline(always)]
pub(super) fn score<S: Simd, V: Lanes<S>>(
    simd: S,
    gains: &[f32],
    rules: Rules,
    moves: &Moves<V>,
) -> Floats<S> {
    let columns = &moves.columns;
    let (zero, one) = (V::of(simd, 0), V::of(simd, 1));
    let none = u8x32::splat(simd, 0);
    let (mut side_changes, mut hole_runs, mut holes, mut hole_depth) = (none, none, none, none);
    let mut holed_rows = zero;
    for c in 0..WIDTH {
        let column = columns[c];
        let gaps = column.fill_down() ^ column;
        holed_rows |= gaps;
        holes += gaps.byte_ones();
        hole_runs += (gaps & (column >> 1)).byte_ones();
        hole_depth += (column & (column + one)).byte_ones();
        if c > 0 {
            side_changes += (column ^ columns[c - 1]).byte_ones();
        }
    }
    let touching_walls = V::sum_bytes(columns[0].byte_ones() + columns[WIDTH - 1].byte_ones());
    let row_transitions =
        V::sum_bytes(side_changes) + V::of(simd, 2 * rules.height()) - touching_walls;
    // Going up a column, there is one change at its top and two for each run of holes.
    let column_transitions = (V::sum_bytes(hole_runs) << 1) + V::of(simd, WIDTH as u32);

    let mut score = Floats::zero(simd);
    score.add(gains[0] / 2.0, moves.double_height.floats());
    score.add(gains[1], moves.eroded_cells.floats());
    score.add(gains[2], row_transitions.floats());
    score.add(gains[3], column_transitions.floats());
    score.add(gains[4], V::sum_bytes(holes).floats());
    score.add(gains[5], wells(simd, columns).floats());
    score.add(gains[6], V::sum_bytes(hole_depth).floats());
    score.add(gains[7], holed_rows.count_ones().floats());
    if gains[8] != 0.0 {
        score.add(gains[8], diversity(simd, columns).floats());
    }
    score
}

/// Sinks every well cell through the empty cells below it, counting it at each row.
#[inline(always)]
pub(super) fn wells<S: Simd, V: Lanes<S>>(simd: S, columns: &[V; WIDTH]) -> V {
    let zero = V::of(simd, 0);
    let mut cells = [zero; WIDTH];
    for c in 0..WIDTH {
        let left = if c == 0 { !zero } else { columns[c - 1] };
        let right = if c == WIDTH - 1 { !zero } else { columns[c + 1] };
        cells[c] = left & right & !columns[c];
    }
    let mut total = zero;
    loop {
        let mut ones = u8x32::splat(simd, 0);
        let mut rest = zero;
        for c in (0..WIDTH).step_by(2) {
            // Neighbours never have well cells in the same row, so one count serves both.
            ones += (cells[c] | cells[c + 1]).byte_ones();
            cells[c] = (cells[c] >> 1) & !columns[c];
            cells[c + 1] = (cells[c + 1] >> 1) & !columns[c + 1];
            rest |= cells[c] | cells[c + 1];
        }
        total += V::sum_bytes(ones);
        if !rest.any(simd) {
            return total;
        }
    }
}

#[inline(always)]
fn diversity<S: Simd, V: Lanes<S>>(simd: S, columns: &[V; WIDTH]) -> V {
    let mut seen = V::of(simd, 0);
    let mut left = columns[0].fill_down().count_ones();
    for column in &columns[1..] {
        let height = column.fill_down().count_ones();
        // Steps from −2 to 2 become 1 to 5; the rest, wrapped or not, become 0 or 6.
        let step = (height + V::of(simd, 3) - left).min(V::of(simd, 6));
        seen |= step.look_up(simd, [0, 1, 2, 4, 8, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        left = height;
    }
    seen.count_ones()
}
