//! Fast inference on the CPU. Burn's forward pass is the plain twin of all of it.

mod dense;
mod embedding;
mod incremental;
#[doc(hidden)]
pub mod kernels;
mod runner;
mod tiled;

#[doc(hidden)]
pub use incremental::quantize;

use super::{Blueprint, Evaluator};

/// Fast inference on the calling thread. A row's outputs do not depend on the rest of its batch.
#[doc(hidden)]
pub fn on_cpu(blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
    match incremental::Incremental::new(blueprint, parameters) {
        Some(fastest) => Box::new(fastest),
        None => Box::new(runner::Runner::new(&blueprint.program(), parameters)),
    }
}
