//! Training and playing any Burn module, with Burn's own autodiff and optimisers.
//!
//! The families that have minolab's kernels are modules too, and so are those kernels' plain twin.

mod backend;
mod engine;
mod evaluator;
mod family;
mod loss;
mod module;
mod program;
mod transformer;

pub(super) use backend::Backend;
pub(super) use engine::BurnEngine;
pub(super) use evaluator::BurnEvaluator;
pub use family::{BurnFamily, Dimensions, register};

// The families that are written in Burn's layers.
inventory::submit!(family::of::<transformer::Transformer>());
