//! Fast inference on the CPU. Burn's forward pass is the plain twin of all of it.

mod dense;
mod embedding;
mod incremental;
pub(crate) mod kernels;
mod runner;
mod tiled;

pub(crate) use incremental::snap;

use super::{Blueprint, Evaluator};

/// Fast inference on the calling thread. A row's outputs do not depend on the rest of its batch.
pub(crate) fn on_cpu(blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
    match incremental::Incremental::new(blueprint, parameters) {
        Some(fastest) => Box::new(fastest),
        None => Box::new(runner::Runner::new(&blueprint.program(), parameters)),
    }
}
