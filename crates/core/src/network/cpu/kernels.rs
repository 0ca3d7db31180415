//! What the vector kernels share, and the sums of rows that training uses.
//!
//! Each output is summed in the same order whatever the batch, which a general matrix library does
//! not promise. That is what keeps games the same at any thread count.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, f32x16, prelude::*};

/// Floats in a [`Line`].
pub(crate) const LANES: usize = 16;

/// Rows that an MLP takes through all layers together: few enough that they stay in cache.
pub(super) const BLOCK: usize = 48;

/// One aligned cache line of floats. Layers are padded with zeros to whole lines.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line([f32; LANES]);

impl Line {
    /// At most [`LANES`] values, and then zeros.
    #[inline(always)]
    pub fn of(values: &[f32]) -> Self {
        values.try_into().map_or_else(|_| stripe_of::<1>(values)[0], Self)
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: f32x16<S>) {
        values.store_array(&mut self.0);
    }
}

/// Adds `line` to as many of the first floats of `out` as there are.
#[inline(always)]
pub(super) fn add_line<S: Simd>(line: f32x16<S>, out: &mut [f32]) {
    if let Some(whole) = out.first_chunk_mut() {
        (f32x16::load_array_ref(line.simd, whole) + line).store_array(whole);
    } else {
        let mut terms = Line::default();
        terms.store(line);
        out.iter_mut().zip(terms.0).for_each(|(sum, term)| *sum += term);
    }
}

/// Asks for `values[at]` to be brought to the nearest cache, if there is such a value.
#[inline(always)]
#[allow(unsafe_code)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<T>(values: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it is only a hint, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(values.as_ptr().wrapping_add(at).cast(), _MM_HINT_T0);
    }
}

pub(super) fn lines(count: usize) -> Vec<Line> {
    vec![Line::default(); count]
}

pub(super) fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

pub(crate) fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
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

/// A layer on one-hot inputs, as a sum of rows. Each of `rows` is the inputs that are on, and the
/// floats that get `bias` plus those inputs' rows of `weights`, and no less than `floor`.
pub(super) fn sum_rows<'a>(
    weights: &[f32],
    bias: &[f32],
    rows: impl Iterator<Item = (&'a [u16], &'a mut [f32])>,
    floor: f32,
) {
    let width = bias.len();
    dispatch!(crate::simd::level(), simd => {
        for (on, out) in rows {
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
