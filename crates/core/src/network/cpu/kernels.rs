//! What the vector kernels share, and the sums of rows that training uses.
//!
//! Each output is summed in the same order whatever the batch, which a general matrix library does
//! not promise. That is what keeps games the same at any thread count.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, f32x16, prelude::*};

use crate::network::Sparse;

/// Floats in a [`Line`].
pub(crate) const LANES: usize = 16;

/// Rows that an MLP takes through all layers together: few enough that they stay in cache.
pub(super) const BLOCK: usize = 48;

/// One aligned cache line of floats. Layers are padded with zeros to whole lines.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([f32; LANES]);

impl Line {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: f32x16<S>) {
        values.store_array(&mut self.0);
    }
}

pub(super) fn lines(count: usize) -> Vec<Line> {
    vec![Line::default(); count]
}

pub(super) fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

pub(super) fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// Rows of `width` values, each padded to whole lines.
pub(super) fn padded(values: &[f32], width: usize) -> Vec<Line> {
    let stride = width.div_ceil(LANES);
    let mut out = lines(values.len() / width * stride);
    for (row, out) in values.chunks(width).zip(out.chunks_mut(stride)) {
        bytemuck::cast_slice_mut(out)[..width].copy_from_slice(row);
    }
    out
}

/// `values`, padded to `N` lines.
pub(super) fn stripe_of<const N: usize>(values: &[f32]) -> [Line; N] {
    let mut lines = [Line::default(); N];
    bytemuck::cast_slice_mut(&mut lines)[..values.len()].copy_from_slice(values);
    lines
}

/// A layer on one-hot inputs, as a sum of rows: for each of `rows`, `out` gets `bias` plus the row
/// of `weights` of each input that is on, and no less than `floor`.
#[doc(hidden)]
pub fn sum_rows(
    weights: &[f32],
    bias: &[f32],
    inputs: &Sparse,
    rows: Range<usize>,
    floor: f32,
    out: &mut [f32],
) {
    let width = bias.len();
    dispatch!(crate::simd::level(), simd => {
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            let on = inputs.row(row);
            let mut start = 0;
            while start + 4 * LANES <= width {
                start = sum_columns::<_, 4>(simd, weights, bias, on, start, floor, out);
            }
            while start + LANES <= width {
                start = sum_columns::<_, 1>(simd, weights, bias, on, start, floor, out);
            }
            for column in start..width {
                let terms = on.iter().map(|&input| weights[usize::from(input) * width + column]);
                out[column] = terms.fold(bias[column], |sum, term| sum + term).max(floor);
            }
        }
    });
}

/// Sums `N` lines of columns from `start` in registers, and returns where they end.
#[inline(always)]
fn sum_columns<S: Simd, const N: usize>(
    simd: S,
    weights: &[f32],
    bias: &[f32],
    on: &[u16],
    start: usize,
    floor: f32,
    out: &mut [f32],
) -> usize {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for (sum, bias) in sums.iter_mut().zip(bias[start..][..N * LANES].as_chunks().0) {
        *sum = f32x16::load_array_ref(simd, bias);
    }
    for &input in on {
        let first = usize::from(input) * bias.len() + start;
        for (sum, line) in sums.iter_mut().zip(weights[first..first + N * LANES].as_chunks().0) {
            *sum += f32x16::load_array_ref(simd, line);
        }
    }
    for (sum, out) in sums.iter().zip(out[start..][..N * LANES].as_chunks_mut().0) {
        sum.max(floor).store_array(out);
    }
    start + N * LANES
}

/// The transpose of [`sum_rows`]: adds each row's `gradients` to the rows of its inputs in `out`.
#[doc(hidden)]
pub fn spread_rows(gradients: &[f32], width: usize, inputs: &Sparse, out: &mut [f32]) {
    crate::simd::natively(
        #[inline(always)]
        || {
            for (row, gradient) in gradients.chunks_exact(width).enumerate() {
                for &input in inputs.row(row) {
                    for (sum, term) in
                        out[usize::from(input) * width..][..width].iter_mut().zip(gradient)
                    {
                        *sum += term;
                    }
                }
            }
        },
    );
}
