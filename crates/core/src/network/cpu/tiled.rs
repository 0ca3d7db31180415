//! A CNN's large layers, as register-tiled products.

use fearless_simd::{dispatch, prelude::*};

use super::kernels::{Line, lines, padded};
use crate::network::Layer;

/// Rows that share each load of a weight. Six leave AVX2 just enough registers.
const TILE: usize = 6;

/// A layer whose input is runs of floats at fixed offsets from a row's start.
/// With three runs that overlap the next row's, it is a 3×3 convolution.
pub(super) struct Tiled {
    /// For each line of outputs, a line for each input.
    weights: Vec<Line>,
    bias: Vec<Line>,
    offsets: Vec<usize>,
    run: usize,
    /// The least output: 0 for a ReLU.
    floor: f32,
}

impl Tiled {
    /// Prepares `layer`, whose cells are each padded to `pitch` floats and shared evenly among the
    /// runs at `offsets`.
    pub fn new(
        layer: &Layer,
        parameters: &[f32],
        pitch: usize,
        offsets: Vec<usize>,
        floor: f32,
    ) -> Self {
        let group = layer.reads.channels;
        let depth = layer.inputs / group * pitch;
        let bias = padded(&parameters[layer.bias.clone()], layer.outputs);
        let mut weights = lines(depth * bias.len());
        let rows = padded(&parameters[layer.weights.clone()], layer.outputs);
        for (input, row) in rows.chunks(bias.len()).enumerate() {
            for (line, &values) in row.iter().enumerate() {
                weights[line * depth + input / group * pitch + input % group] = values;
            }
        }

        Self { weights, bias, run: depth / offsets.len(), offsets, floor }
    }

    /// Lines in a row of output.
    fn lines(&self) -> usize {
        self.bias.len()
    }

    /// Fills `out` from rows of `input` that start `stride` floats apart. `plus`, which is laid
    /// out as `out` is, is added before the ReLU.
    pub fn apply(&self, input: &[f32], stride: usize, plus: Option<&[Line]>, out: &mut [Line]) {
        let rows = out.len() / self.lines();
        dispatch!(crate::simd::level(), simd => {
            for (line, weights) in self.weights.chunks_exact(self.run * self.offsets.len()).enumerate() {
                for first in (0..rows).step_by(TILE) {
                    let mut sums = [self.bias[line].load(simd); TILE];
                    for (offset, weights) in self.offsets.iter().zip(weights.chunks_exact(self.run)) {
                        // A last, short tile repeats its last row.
                        let run = |i: usize| &input[(first + i).min(rows - 1) * stride + offset..][..weights.len()];
                        let runs = [run(0), run(1), run(2), run(3), run(4), run(5)];
                        for (k, weight) in weights.iter().enumerate() {
                            let weight = weight.load(simd);
                            for (sum, run) in sums.iter_mut().zip(runs) {
                                *sum = weight.mul_add(run[k], *sum);
                            }
                        }
                    }
                    for (i, mut sum) in sums.into_iter().enumerate() {
                        if first + i < rows {
                            let at = (first + i) * self.lines() + line;
                            if let Some(plus) = plus {
                                sum += plus[at].load(simd);
                            }
                            out[at].store(sum.max(self.floor));
                        }
                    }
                }
            }
        });
    }
}
