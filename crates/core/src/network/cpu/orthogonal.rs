//! Muon's Newton-Schulz iteration, which brings a matrix's singular values near to 1.
//!
//! For a tall matrix X, each step is X ← XZ, where Z = aI + bR + cR² and R = XᵀX. Every Z is a polynomial
//! in the first R. So the steps are taken on R alone, as R ← ZRZ, and X is multiplied once, by the
//! product of the Zs. All of those products are symmetric, so only half of each is worked out.

use std::cell::Cell;

use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::kernels::{LANES, Line, floats, floats_mut};

/// The coefficients a, b and c, from Keller Jordan's Muon. Burn and PyTorch have the same.
pub(crate) const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.775, 2.0315];
pub(crate) const NEWTON_SCHULZ_STEPS: usize = 5;
/// A matrix is first divided by its norm, or by this if that is larger.
pub(crate) const SHORTEST_NORM: f32 = 1e-7;

/// Rows that share each load of the right factor.
const TILE: usize = 6;
/// Terms of each sum that are added at a time, so that the factors stay in cache.
const TERMS: usize = 256;
/// The multiply-adds from which a product is shared between threads.
const LARGE: usize = 1 << 24;

/// A matrix as strips of one line's width, each of which has a line for each row.
#[derive(Default)]
struct Strips {
    lines: Vec<Line>,
    rows: usize,
}

impl Strips {
    /// Gives it this shape. What it holds is then of no use.
    fn reshape(&mut self, rows: usize, columns: usize) {
        self.rows = rows;
        self.lines.resize(rows * columns.div_ceil(LANES), Line::default());
    }

    fn place(&self, row: usize, column: usize) -> usize {
        (column / LANES * self.rows + row) * LANES + column % LANES
    }

    /// Fills it from `values`, whose rows have `columns` each, or from their transpose.
    fn fill(&mut self, values: &[f32], columns: usize, transposes: bool, scale: f32) {
        let rows = values.len() / columns;
        if transposes {
            self.reshape(columns, rows)
        } else {
            self.reshape(rows, columns)
        }
        self.lines.fill(Line::default());
        // Entries too small to matter would give subnormal products, which are slow.
        let scaled = |value: f32| if (value * scale).abs() < 1e-12 { 0.0 } else { value * scale };
        for (row, values) in values.chunks(columns).enumerate() {
            if transposes {
                let first = self.place(0, row);
                let column = floats_mut(&mut self.lines)[first..].iter_mut().step_by(LANES);
                column.zip(values).for_each(|(to, &from)| *to = scaled(from));
            } else {
                for (strip, values) in values.chunks(LANES).enumerate() {
                    let line = floats_mut(&mut self.lines[strip * rows + row..][..1]);
                    line.iter_mut().zip(values).for_each(|(to, &from)| *to = scaled(from));
                }
            }
        }
    }

    /// Becomes `left`ᵀ `right`, where `left` has `rows` columns. If that is `symmetric`, only its upper half
    /// is summed.
    fn multiply(&mut self, (left, rows): (&Self, usize), right: &Self, symmetric: bool) {
        let terms = left.rows;
        self.reshape(rows, right.lines.len() / terms * LANES);
        let strip = |(number, out): (usize, &mut [Line])| {
            let wanted = if symmetric { rows.min((number + 1) * LANES) } else { rows };
            sum_strip(left, &right.lines[number * terms..][..terms], &mut out[..wanted]);
        };
        if self.lines.len() * LANES * terms < LARGE {
            self.lines.chunks_mut(rows).enumerate().for_each(strip);
        } else {
            self.lines.par_chunks_mut(rows).enumerate().for_each(strip);
        }
        if symmetric {
            self.mirror();
        }
    }

    /// Fills the blocks below the diagonal from those above it.
    fn mirror(&mut self) {
        let rows = self.rows;
        for strip in 1..rows.div_ceil(LANES) {
            let (earlier, own) = self.lines.split_at_mut(strip * rows);
            for (above, out) in own.chunks(LANES).zip(earlier.chunks_mut(rows)) {
                let above: &[f32; LANES * LANES] = floats(above).try_into().expect("it is whole");
                for (lane, out) in out[strip * LANES..].iter_mut().take(LANES).enumerate() {
                    *out = Line::of(&std::array::from_fn::<_, LANES, _>(|row| {
                        above[row * LANES + lane]
                    }));
                }
            }
        }
    }
}

/// Fills `out` with the first rows of `left`ᵀ times one strip.
fn sum_strip(left: &Strips, right: &[Line], out: &mut [Line]) {
    dispatch!(crate::simd::level(), simd => {
        for (number, right) in right.chunks(TERMS).enumerate() {
            for (out, left) in out.chunks_mut(LANES).zip(left.lines.chunks(left.rows)) {
                let factors = (&left[number * TERMS..][..right.len()], right);
                sum_tile::<_, 0, TILE>(simd, factors, number > 0, out);
                sum_tile::<_, TILE, 5>(simd, factors, number > 0, out);
                sum_tile::<_, { TILE + 5 }, 5>(simd, factors, number > 0, out);
            }
        }
    });
}

/// Works out `N` rows of `out` from row `FIRST`, as far as it has them, or `adds` to them.
#[inline(always)]
fn sum_tile<S: Simd, const FIRST: usize, const N: usize>(
    simd: S,
    (left, right): (&[Line], &[Line]),
    adds: bool,
    out: &mut [Line],
) {
    let Some(out) = out.get_mut(FIRST..).filter(|out| !out.is_empty()) else { return };
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for (left, right) in floats(left).as_chunks::<LANES>().0.iter().zip(right) {
        let right = right.load(simd);
        for (sum, &left) in sums.iter_mut().zip(&left[FIRST..]) {
            *sum = right.mul_add(left, *sum);
        }
    }
    for (i, sum) in sums.into_iter().enumerate() {
        if let Some(out) = out.get_mut(i) {
            out.store(if adds { sum + out.load(simd) } else { sum });
        }
    }
}

thread_local!(static SCRATCH: Cell<[Strips; 6]> = Cell::default());

/// Replaces `matrix`, whose rows have `columns` each, with its Newton-Schulz iterate.
pub(crate) fn orthogonalise(matrix: &mut [f32], columns: usize) {
    let (rows, [a, b, c]) = (matrix.len() / columns, NEWTON_SCHULZ);
    let (side, is_tall) = (rows.min(columns), rows >= columns);
    let scale = 1.0 / (crate::simd::sum_of_squares(matrix).sqrt() as f32).max(SHORTEST_NORM);
    let mut scratch = SCRATCH.take();
    let [x, gram, step, steps, spare, out] = &mut scratch;
    x.fill(matrix, columns, !is_tall, scale);
    gram.multiply((x, side), x, true);
    for number in 0..NEWTON_SCHULZ_STEPS {
        step.multiply((gram, side), gram, true);
        let pairs = floats_mut(&mut step.lines).iter_mut().zip(floats(&gram.lines));
        pairs.for_each(|(square, gram)| *square = b * gram + c * *square);
        for place in (0..side).map(|row| gram.place(row, row)) {
            floats_mut(&mut step.lines)[place] += a;
        }
        if number + 1 < NEWTON_SCHULZ_STEPS {
            spare.multiply((gram, side), step, true);
            gram.multiply((step, side), spare, true);
        }
        if number == 0 {
            std::mem::swap(steps, step);
        } else {
            spare.multiply((steps, side), step, true);
            std::mem::swap(steps, spare);
        }
    }
    x.fill(matrix, columns, is_tall, scale);
    let (left, right) = if is_tall { (x, steps) } else { (steps, x) };
    out.multiply((left, rows), right, false);
    for (row, values) in matrix.chunks_mut(columns).enumerate() {
        for (strip, values) in values.chunks_mut(LANES).enumerate() {
            values.copy_from_slice(&floats(&out.lines[strip * rows + row..])[..values.len()]);
        }
    }
    SCRATCH.set(scratch);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;
    use crate::game::{Purpose, samples};

    type Matrix = Vec<Vec<f64>>;

    fn product(left: &Matrix, right: &Matrix) -> Matrix {
        let entry =
            |row: &[f64], column: usize| row.iter().zip(right).map(|(a, b)| a * b[column]).sum();
        left.iter()
            .map(|row| (0..right[0].len()).map(|column| entry(row, column)).collect())
            .collect()
    }

    /// The iteration as it is usually written: X ← aX + bXXᵀX + cXXᵀXXᵀX.
    fn plainly(values: &[f32], columns: usize) -> Vec<f64> {
        let norm = values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        let scaled = |row: &[f32]| row.iter().map(|&value| f64::from(value) / norm).collect();
        let mut x: Matrix = values.chunks(columns).map(scaled).collect();
        let [a, b, c] = NEWTON_SCHULZ.map(f64::from);
        for _ in 0..NEWTON_SCHULZ_STEPS {
            let transposed = (0..columns).map(|at| x.iter().map(|row| row[at]).collect()).collect();
            let gram = product(&transposed, &x);
            let third = product(&x, &gram);
            let higher = third.concat().into_iter().zip(product(&third, &gram).concat());
            for (own, (third, fifth)) in x.iter_mut().flatten().zip(higher) {
                *own = a * *own + b * third + c * fifth;
            }
        }
        x.concat()
    }

    proptest! {
        #![proptest_config(samples::config(40))]
        /// Gradients have a few large singular values and many small ones, which is the hard case.
        #[test]
        fn it_equals_the_plain_iteration(long in 2usize..600, short in 2usize..70, is_tall: bool, fall in 0.3f64..1.0, seed: u64) {
            let (rows, columns) = if is_tall { (long, short) } else { (short, long) };
            let mut generator = Purpose::Probe.stream(seed, 0);
            let mut random = |rows: usize, columns, fall: f64| -> Matrix {
                let row = |row| (0..columns).map(|_| generator.random_range(-1.0..1.0) * fall.powi(row as i32)).collect();
                (0..rows).map(row).collect()
            };
            let matrix = product(&random(rows, short, 1.0), &random(short, columns, fall)).concat();
            let mut found: Vec<_> = matrix.into_iter().map(|value| value as f32).collect();
            let expected = plainly(&found, columns);
            orthogonalise(&mut found, columns);
            let error: f64 = expected.iter().zip(found).map(|(a, b)| (a - f64::from(b)).powi(2)).sum();
            let share = (error / expected.iter().map(|value| value * value).sum::<f64>()).sqrt();
            prop_assert!(share < 1e-2, "{share}");
        }
    }

    #[test]
    fn zeros_stay_zeros() {
        let mut matrix = [0.0; 12];
        orthogonalise(&mut matrix, 3);
        assert_eq!(matrix, [0.0; 12]);
    }
}
