//! Cutting a batch into parts that fit the device, and a part's long sums into spans.

use super::{Network, kernels::LONGEST_SUM};
use crate::{Result, network::Work};

/// The most cells in a part: spans of [`LONGEST_SUM`], and as many of those again to add up.
const MOST_CELLS: usize = LONGEST_SUM * LONGEST_SUM;
/// A sum of rows, or a norm, gets a span for each this many of the device's threads. Each of its
/// terms waits for memory, so its spans should be short.
const SPARSE_THREADS: usize = 512;

/// How one layer's gradient is summed over a part.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spans {
    /// Samples or cells in each.
    pub length: usize,
    pub count: usize,
    /// The first quad of its partial sums, which lie end to end.
    pub start: usize,
}

#[derive(Debug)]
pub(super) struct Parts {
    /// Samples in each but perhaps the last.
    pub samples: usize,
    /// For each layer.
    pub spans: Vec<Spans>,
    /// Quads of partial sums.
    pub partials: usize,
}

impl Network {
    /// The most boards that a forward pass should take, if it also holds `gradients` of its values.
    fn boards_that_fit(&self, gradients: usize) -> usize {
        let values = self.stages.iter().map(|stage| 16 * self.quads_of(stage.value));
        let (inputs, largest) = (4 * self.encoding.words, values.clone().max().unwrap_or(0));
        let bytes = inputs + values.sum::<usize>() + gradients * largest;
        let cells = self.program.shapes.iter().map(|shape| shape.cells()).max().unwrap_or(1);
        let in_one_buffer = self.gpu.largest_buffer() / largest.max(inputs);
        (self.gpu.budget() / bytes).min(in_one_buffer).min(MOST_CELLS / cells).max(1)
    }

    /// The most boards that one pass should take, if no gradient follows.
    pub fn most_boards(&self) -> usize {
        self.boards_that_fit(0)
    }

    /// The fewest even parts of `batch` samples that fit.
    pub(super) fn parts(&self, batch: usize) -> Result<Parts> {
        if 16 * self.quads() > self.gpu.largest_buffer() {
            return Err(self.gpu.lacks_memory());
        }
        let mut count = batch.div_ceil((self.boards_that_fit(4) / self.boards_in_sample()).max(1));
        loop {
            let parts = self.parts_of(batch.div_ceil(count));
            if 16 * parts.partials <= self.room_for_partials() || parts.samples == 1 {
                return Ok(parts);
            }
            count *= 2;
        }
    }

    /// In bytes. They are one buffer.
    fn room_for_partials(&self) -> usize {
        self.gpu.budget().min(self.gpu.largest_buffer())
    }

    fn parts_of(&self, samples: usize) -> Parts {
        let (mut spans, mut partials) = (vec![Spans::default(); self.places.len()], 0);
        for &stage in &self.stages {
            let (layer, wanted) = match stage.work {
                Work::Sparse { layer } | Work::Norm { layer, .. } => {
                    (layer, self.gpu.busy / SPARSE_THREADS)
                }
                // A thread takes 4×4 weights.
                Work::Product { layer, .. } => {
                    (layer, self.gpu.busy.div_ceil(self.places[layer].quads().div_ceil(4)))
                }
                _ => continue,
            };
            let (cells, quads) =
                (self.cells(stage, samples * self.boards_in_sample()), self.places[layer].quads());
            let affordable = self.room_for_partials() / (16 * self.quads());
            let length = cells
                .div_ceil(wanted.min(affordable).clamp(1, LONGEST_SUM))
                .next_multiple_of(64)
                .min(LONGEST_SUM);
            spans[layer] = Spans { length, count: cells.div_ceil(length), start: partials };
            partials += spans[layer].count * quads;
        }
        Parts { samples, spans, partials }
    }
}

impl Parts {
    /// The most samples, cells or partial sums that one thread adds up.
    pub fn longest_sum(&self) -> usize {
        self.spans.iter().map(|spans| spans.length.max(spans.count)).max().unwrap_or(0)
    }
}
