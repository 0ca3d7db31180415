//! Layer normalisation over each cell's channels, forward and backward.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{
    kernels::{LANES, Line, add_line, lines, padded},
    layout::Layout,
};
use crate::network::{Layer, NORM_EPSILON};

/// A cell's mean, and the reciprocal of its standard deviation.
pub(super) type Moments = [f32; 2];

pub(super) struct Norm {
    gain: Vec<Line>,
    bias: Vec<Line>,
    /// 1 for each channel, and 0 for the padding.
    real: Vec<Line>,
    /// 1 over the channels.
    share: f32,
    /// The least output: 0 for a ReLU.
    floor: f32,
}

impl Norm {
    pub fn new(layer: &Layer, parameters: &[f32], floor: f32) -> Self {
        let [gain, bias] = [&layer.weights, &layer.bias]
            .map(|range| padded(&parameters[range.clone()], layer.outputs));
        let real = padded(&vec![1.0; layer.outputs], layer.outputs);
        Self { gain, bias, real, share: 1.0 / layer.outputs as f32, floor }
    }

    /// Fills `out`, and `moments` for each cell. Each sum has a loop over the cells to itself, so
    /// that one cell need not wait for the last.
    pub fn apply(
        &self,
        (layout, boards): (&Layout, usize),
        input: &[Line],
        out: &mut [Line],
        moments: &mut Vec<Moments>,
    ) {
        let cells = layout.cells(boards);
        moments.resize(cells.len(), [0.0; 2]);
        dispatch!(crate::simd::level(), simd => {
            let zero = f32x16::splat(simd, 0.0);
            for (&start, [mean, _]) in cells.iter().zip(moments.iter_mut()) {
                let mut sum = zero;
                for line in layout.cell(input, start) {
                    sum += line.load(simd);
                }
                *mean = sum.reduce_sum() * self.share;
            }
            for (&start, [mean, scale]) in cells.iter().zip(moments.iter_mut()) {
                let mut squares = zero;
                for (line, real) in layout.cell(input, start).iter().zip(&self.real) {
                    let centred = real.load(simd).mul_add(-*mean, line.load(simd));
                    squares = centred.mul_add(centred, squares);
                }
                *scale = (squares.reduce_sum() * self.share + NORM_EPSILON).sqrt().recip();
            }
            for (&start, &[mean, scale]) in cells.iter().zip(moments.iter()) {
                let lines = layout.cell(input, start).iter().zip(layout.cell_mut(out, start));
                for ((line, out), (gain, bias)) in lines.zip(self.gain.iter().zip(&self.bias)) {
                    let normal = (line.load(simd) - mean) * scale;
                    out.store(normal.mul_add(gain.load(simd), bias.load(simd)).max(self.floor));
                }
            }
        });
    }

    /// From the output's `gradient`, adds that of the input to `out`, and that of the gains to `gains`.
    pub fn backward(
        &self,
        (layout, boards): (&Layout, usize),
        (input, moments): (&[Line], &[Moments]),
        gradient: &[Line],
        out: &mut [Line],
        gains: &mut [f32],
    ) {
        let cells = layout.cells(boards);
        let (mut sums, mut pulls) = (lines(self.gain.len()), vec![[0.0f32; 2]; cells.len()]);
        dispatch!(crate::simd::level(), simd => {
            let zero = f32x16::splat(simd, 0.0);
            for ((&start, &[mean, scale]), pull) in cells.iter().zip(moments).zip(&mut pulls) {
                let (mut level, mut slope) = (zero, zero);
                let lines = layout.cell(input, start).iter().zip(layout.cell(gradient, start));
                for ((line, term), (gain, sum)) in lines.zip(self.gain.iter().zip(&mut sums)) {
                    let (term, gain) = (term.load(simd), gain.load(simd));
                    let product = (line.load(simd) - mean) * scale * term;
                    sum.store(sum.load(simd) + product);
                    level = term.mul_add(gain, level);
                    slope = product.mul_add(gain, slope);
                }
                *pull = [level.reduce_sum() * self.share, slope.reduce_sum() * self.share];
            }
            // Normalising takes from the gradient its mean, and its part along the normalised input.
            for ((&start, &[mean, scale]), &[level, slope]) in cells.iter().zip(moments).zip(&pulls) {
                let lines = layout.cell(input, start).iter().zip(layout.cell(gradient, start));
                let weights = self.gain.iter().zip(&self.real);
                for (((line, term), (gain, real)), out) in lines.zip(weights).zip(layout.cell_mut(out, start)) {
                    let pull = (line.load(simd) - mean).mul_add(scale * slope, level) * real.load(simd);
                    let own = term.load(simd) * gain.load(simd) - pull;
                    out.store(own.mul_add(scale, out.load(simd)));
                }
            }
            for (sum, gains) in sums.iter().zip(gains.chunks_mut(LANES)) {
                add_line(sum.load(simd), gains);
            }
        });
    }
}
