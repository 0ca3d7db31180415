//! Fast inference and gradients on the CPU. Burn's tensors are the plain twin of all of it.

mod backprop;
mod cells;
mod dense;
mod embedding;
mod incremental;
mod kernels;
mod layout;
mod norm;
mod orthogonal;
mod product;
mod rounding;
mod runner;
mod skipping;
mod spare;
mod tiled;
mod winograd;

pub(crate) use backprop::Backprop;
pub(crate) use kernels::{LANES, Line, floats_mut};
pub(crate) use orthogonal::{NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, SHORTEST_NORM, orthogonalise};
pub(super) use rounding::in_binary_steps;
pub(crate) use rounding::quantize;

use super::{Blueprint, Evaluator};

/// Fast inference on the calling thread. A row's outputs do not depend on the rest of its batch.
pub(crate) fn on_cpu(blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
    if let Some(builder) = blueprint.builder() {
        return builder.on_cpu(blueprint.dimensions(), parameters);
    }
    match incremental::Incremental::new(blueprint, parameters) {
        Some(fastest) => Box::new(fastest),
        None => Box::new(runner::Runner::new(&blueprint.program(), parameters)),
    }
}
