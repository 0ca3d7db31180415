//! Vector kernels for inference. Burn's forward pass is their plain twin.
//!
//! Each output is summed in the same order whatever the batch, which a general matrix library does
//! not promise. That is what keeps games the same at any thread count.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{Layer, Sparse};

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

/// Rows of `width` values, each padded to whole lines.
fn padded(values: &[f32], width: usize) -> Vec<Line> {
    let stride = width.div_ceil(LANES);
    let mut out = lines(values.len() / width * stride);
    for (row, out) in values.chunks(width).zip(out.chunks_mut(stride)) {
        bytemuck::cast_slice_mut(out)[..width].copy_from_slice(row);
    }
    out
}

/// A layer on one-hot inputs, as a sum of rows: for each of `rows`, `out` gets `bias` plus the row
/// of `weights` of each input that is on, and no less than `floor`.
pub(crate) fn sum_rows(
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
pub(crate) fn spread_rows(gradients: &[f32], width: usize, inputs: &Sparse, out: &mut [f32]) {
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

/// Rows that share each load of a weight. Six leave AVX2 just enough registers.
const TILE: usize = 6;

/// For each tile of rows, the inputs that are above 0 in any of them. After a ReLU most are 0, and
/// similar boards have much the same ones; leaving them out changes no sum.
#[inline(always)]
fn active_inputs<S: Simd>(simd: S, input: &[f32], stride: usize, rows: usize) -> Sparse {
    let mut active = Sparse::with_capacity(rows);
    for first in (0..rows).step_by(TILE) {
        let row =
            |i: usize| input[(first + i).min(rows - 1) * stride..][..stride].as_chunks::<LANES>().0;
        let tile = [row(0), row(1), row(2), row(3), row(4), row(5)];
        for line in 0..stride / LANES {
            let mut most = f32x16::load_array_ref(simd, &tile[0][line]);
            for row in &tile[1..] {
                most = most.max(f32x16::load_array_ref(simd, &row[line]));
            }
            let (low, high) = most.split();
            active.turn_on_bits((line * LANES) as u16, low.simd_gt(0.0).to_bitmask() as u8);
            active.turn_on_bits((line * LANES + 8) as u16, high.simd_gt(0.0).to_bitmask() as u8);
        }
        active.end_row();
    }
    active
}

/// Adds the products of `weights` and each run, at `indices`.
#[inline(always)]
fn accumulate<S: Simd>(
    simd: S,
    weights: &[Line],
    runs: [&[f32]; TILE],
    indices: impl Iterator<Item = usize>,
    sums: &mut [f32x16<S>; TILE],
) {
    for k in indices {
        let weight = weights[k].load(simd);
        for (sum, run) in sums.iter_mut().zip(runs) {
            *sum = weight.mul_add(run[k], *sum);
        }
    }
}

/// A dense layer whose input is one or more runs of floats at fixed offsets from a row's start.
/// With three runs that overlap the next row's, it is a 3×3 convolution.
pub(super) struct Dense {
    /// For each line of outputs, a line for each input.
    weights: Vec<Line>,
    bias: Vec<Line>,
    offsets: Vec<usize>,
    run: usize,
    floor: f32,
}

impl Dense {
    /// Prepares `layer`, whose inputs come in groups of `group`, each padded to `pitch` floats and
    /// shared evenly among the runs at `offsets`.
    pub fn new(
        layer: &Layer,
        parameters: &[f32],
        group: usize,
        pitch: usize,
        offsets: Vec<usize>,
    ) -> Self {
        let depth =
            layer.inputs / group * pitch - if layer.inputs == group { pitch - group } else { 0 };
        let bias = padded(&parameters[layer.bias.clone()], layer.outputs);
        let mut weights = lines(depth * bias.len());
        let rows = padded(&parameters[layer.weights.clone()], layer.outputs);
        for (input, row) in rows.chunks(bias.len()).enumerate() {
            for (line, &values) in row.iter().enumerate() {
                weights[line * depth + input / group * pitch + input % group] = values;
            }
        }
        let floor = if layer.role == super::Role::Output { f32::NEG_INFINITY } else { 0.0 };
        Self { weights, bias, run: depth / offsets.len(), offsets, floor }
    }

    /// Prepares a layer that reads the padded output of a dense layer.
    pub fn plain(layer: &Layer, parameters: &[f32]) -> Self {
        Self::new(layer, parameters, layer.inputs, layer.inputs, vec![0])
    }

    /// Lines in a row of output.
    pub fn lines(&self) -> usize {
        self.bias.len()
    }

    /// Fills `out` from rows of `input` that start `stride` floats apart. With `residual`, what
    /// `out` holds is added before the ReLU.
    pub fn apply(&self, input: &[f32], stride: usize, residual: bool, out: &mut [Line]) {
        let rows = out.len() / self.lines();
        dispatch!(crate::simd::level(), simd => {
            let active = (self.offsets.len() == 1).then(#[inline(always)] || active_inputs(simd, input, stride, rows));
            for (line, weights) in self.weights.chunks_exact(self.run * self.offsets.len()).enumerate() {
                for first in (0..rows).step_by(TILE) {
                    let mut sums = [self.bias[line].load(simd); TILE];
                    for (offset, weights) in self.offsets.iter().zip(weights.chunks_exact(self.run)) {
                        // A last, short tile repeats its last row.
                        let run = |i: usize| &input[(first + i).min(rows - 1) * stride + offset..][..weights.len()];
                        let runs = [run(0), run(1), run(2), run(3), run(4), run(5)];
                        match &active {
                            Some(active) => accumulate(simd, weights, runs, active.row(first / TILE).iter().map(|&k| k.into()), &mut sums),
                            None => accumulate(simd, weights, runs, 0..weights.len(), &mut sums),
                        }
                    }
                    for (i, mut sum) in sums.into_iter().enumerate() {
                        if first + i < rows {
                            let out = &mut out[(first + i) * self.lines() + line].0;
                            if residual {
                                sum += f32x16::load_array_ref(simd, out);
                            }
                            sum.max(self.floor).store_array(out);
                        }
                    }
                }
            }
        });
    }

    /// Applies `layers` in turn to `rows` rows, and adds the first `outputs` of each to `out`.
    pub fn finish(
        layers: &[Self],
        input: &[f32],
        stride: usize,
        rows: usize,
        outputs: usize,
        out: &mut Vec<f32>,
    ) {
        let Some((layer, rest)) = layers.split_first() else {
            return out.extend(input.chunks(stride).flat_map(|row| &row[..outputs]));
        };
        let mut next = lines(rows * layer.lines());
        layer.apply(input, stride, false, &mut next);
        Self::finish(rest, floats(&next), layer.lines() * LANES, rows, outputs, out);
    }
}
