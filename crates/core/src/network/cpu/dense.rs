//! The layers that follow a ReLU. Most of their inputs are 0, and those are skipped.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::kernels::{LANES, Line, floats, padded};
use crate::network::Layer;

/// One layer. Its weights are a row of whole lines for each input.
pub(super) struct Dense {
    weights: Vec<Line>,
    bias: Vec<Line>,
    /// The least output: 0 for a ReLU.
    floor: f32,
}

/// A layer with one output.
pub(super) struct Dot {
    weights: Vec<Line>,
    bias: f32,
}

impl Dense {
    pub fn new(layer: &Layer, parameters: &[f32], floor: f32) -> Self {
        let bias = padded(&parameters[layer.bias.clone()], layer.outputs);
        let mut weights = padded(&parameters[layer.weights.clone()], layer.outputs);
        weights.resize(layer.inputs.next_multiple_of(LANES) * bias.len(), Line::default());
        Self { weights, bias, floor }
    }

    /// Lines in a row of output.
    pub fn lines(&self) -> usize {
        self.bias.len()
    }

    /// Fills `out` for rows of `stride` lines. Rows go in twos: similar boards have much the same
    /// zeros, and the sums of one row alone would each wait on their last term.
    pub fn apply(&self, input: &[Line], stride: usize, out: &mut [Line]) {
        let (width, used) = (self.bias.len(), self.weights.len() / self.bias.len() / LANES);
        let out = &mut out[..input.len() / stride * width];
        // As many lines at a time as the registers have room for.
        let most = if crate::simd::has_wide_registers() { 4 } else { 2 };
        dispatch!(crate::simd::level(), simd => {
            for (two, out) in input.chunks(2 * stride).zip(out.chunks_mut(2 * width)) {
                // A last, odd row is its own partner.
                let rows = [&two[..used], &two[two.len() - stride..][..used]];
                for first in (0..width).step_by(most) {
                    match most.min(width - first) {
                        1 => self.sum::<_, 1>(simd, rows, first, out),
                        2 => self.sum::<_, 2>(simd, rows, first, out),
                        3 => self.sum::<_, 3>(simd, rows, first, out),
                        _ => self.sum::<_, 4>(simd, rows, first, out),
                    }
                }
            }
        });
    }

    /// Works out `N` lines from line `first` of each row of `out`, in registers.
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(
        &self,
        simd: S,
        [a, b]: [&[Line]; 2],
        first: usize,
        out: &mut [Line],
    ) {
        let (mut sums, width) = ([[f32x16::splat(simd, 0.0); 2]; N], self.bias.len());
        for (sums, bias) in sums.iter_mut().zip(&self.bias[first..][..N]) {
            *sums = [bias.load(simd); 2];
        }
        // Four lines of inputs fill a word of bits.
        for ((a, b), weights) in
            a.chunks(4).zip(b.chunks(4)).zip(self.weights.chunks(4 * LANES * width))
        {
            let (b, mut active) = (&b[..a.len()], 0);
            for (i, (a, b)) in a.iter().zip(b).enumerate() {
                active |= a.load(simd).max(b.load(simd)).simd_gt(0.0).to_bitmask() << (LANES * i);
            }
            let (a, weights) = (floats(a), &weights[first..]);
            let b = &floats(b)[..a.len()];
            while active != 0 {
                let k = active.trailing_zeros() as usize;
                for (sums, weight) in sums.iter_mut().zip(&weights[k * width..][..N]) {
                    let weight = weight.load(simd);
                    *sums = [weight.mul_add(a[k], sums[0]), weight.mul_add(b[k], sums[1])];
                }
                active &= active - 1;
            }
        }
        let second = out.len() - width;
        for (line, sums) in sums.into_iter().enumerate() {
            out[first + line].store(sums[0].max(self.floor));
            out[second + first + line].store(sums[1].max(self.floor));
        }
    }
}

impl Dot {
    pub fn new(layer: &Layer, parameters: &[f32]) -> Self {
        let weights = padded(&parameters[layer.weights.clone()], layer.inputs);
        Self { weights, bias: parameters[layer.bias.start] }
    }

    /// Calls `visit` with the number and the output of each row of `stride` lines in `input`.
    pub fn apply(&self, input: &[Line], stride: usize, mut visit: impl FnMut(usize, f32)) {
        dispatch!(crate::simd::level(), simd => {
            for (number, row) in input.chunks_exact(stride).enumerate() {
                let mut sum = f32x16::splat(simd, 0.0);
                for (weights, values) in self.weights.iter().zip(row) {
                    sum = weights.load(simd).mul_add(values.load(simd), sum);
                }
                visit(number, sum.reduce_sum() + self.bias);
            }
        });
    }
}
