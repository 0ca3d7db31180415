//! A batch, ready for any device.

use crate::{
    game::{ACTIONS, MAX_PLACEMENTS},
    network::{Blueprint, Head, Sparse},
};

/// The target of a placement that loses or does not exist. It is left out of the softmax.
pub(super) const MASKED: f32 = -1.0;

/// Samples that one thread takes through the network together.
pub(super) struct Chunk {
    /// A row for each sample; for an afterstate head, a row for each of its 34 slots.
    pub inputs: Sparse,
    /// [`targets_per_sample`] values for each sample.
    pub targets: Vec<f32>,
}

pub(super) struct Batch {
    pub chunks: Vec<Chunk>,
    pub samples: usize,
}

pub(super) fn targets_per_sample(head: Head) -> usize {
    match head {
        Head::Policy => ACTIONS,
        Head::Afterstate => MAX_PLACEMENTS,
        Head::Risk | Head::Value => 1,
    }
}

/// The samples in a chunk: few enough that its activations stay in a core's cache. It does not
/// depend on the number of threads, and so neither do the results.
pub(super) fn chunk_size(blueprint: &Blueprint) -> usize {
    match (blueprint.arch.is_convolutional(), blueprint.head == Head::Afterstate) {
        (false, false) => 256,
        (false, true) => 16,
        (true, false) => 32,
        (true, true) => 1,
    }
}
