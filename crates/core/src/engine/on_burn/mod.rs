//! Training and playing any Burn module, with Burn's own autodiff and optimisers.
//!
//! The families that have minolab's kernels are modules too, and so are those kernels' plain twin.

mod backend;
mod behaviour;
mod columns;
mod engine;
mod evaluator;
mod family;
mod loaded;
mod loss;
mod module;
mod optimizer;
mod program;
mod registry;
mod transformer;

pub(crate) use backend::Backend;
pub(crate) use engine::BurnEngine;
pub(crate) use evaluator::BurnEvaluator;
pub use family::BurnFamily;
pub(crate) use optimizer::step_from_zero;
pub(crate) use registry::load;
pub use registry::register;

// The families that are written in Burn's layers.
inventory::submit!(registry::of::<transformer::Transformer, false>());
