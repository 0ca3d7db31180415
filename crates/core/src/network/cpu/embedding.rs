//! A layer whose inputs are 0 or 1.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::kernels::{LANES, Line, stripe_of};
use crate::network::{Layer, encoding::Sparse};

/// Lines in a stripe of an [`Embedding`]: as many sums as AVX2 holds in half its registers.
const STRIPE: usize = 4;

/// A sum of rows, for weights that stay fixed. They are stored a stripe of neurons at a
/// time: boards scored together share most inputs, and one stripe of those stays in the nearest cache.
pub(super) struct Embedding {
    /// For each stripe, a row for each input and then the bias.
    stripes: Vec<Vec<[Line; STRIPE]>>,
    /// Lines in a row of output.
    lines: usize,
    /// The least output: 0 for a ReLU.
    floor: f32,
}

impl Embedding {
    pub fn new(layer: &Layer, parameters: &[f32], floor: f32) -> Self {
        let rows = parameters[layer.weights.start..layer.bias.end].chunks(layer.outputs);
        let stripe = |start: usize| {
            let neurons = start..layer.outputs.min(start + STRIPE * LANES);
            rows.clone().map(|row| stripe_of(&row[neurons.clone()])).collect()
        };
        let stripes = (0..layer.outputs).step_by(STRIPE * LANES).map(stripe).collect();
        Self { stripes, lines: layer.outputs.div_ceil(LANES), floor }
    }

    pub fn apply(&self, inputs: &Sparse, rows: Range<usize>, out: &mut [Line]) {
        dispatch!(crate::simd::level(), simd => {
            for (number, stripe) in self.stripes.iter().enumerate() {
                for (row, out) in rows.clone().zip(out.chunks_exact_mut(self.lines)) {
                    let mut sums = [f32x16::splat(simd, 0.0); STRIPE];
                    for (sum, bias) in sums.iter_mut().zip(&stripe[stripe.len() - 1]) {
                        *sum = bias.load(simd);
                    }
                    for &input in inputs.row(row) {
                        for (sum, line) in sums.iter_mut().zip(&stripe[usize::from(input)]) {
                            *sum += line.load(simd);
                        }
                    }
                    for (sum, out) in sums.iter().zip(&mut out[number * STRIPE..]) {
                        out.store(sum.max(self.floor));
                    }
                }
            }
        });
    }
}
