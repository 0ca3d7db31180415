//! Training and inference on a wgpu device, with kernels of our own. docs/gpu.md gives the design.

mod adapter;
mod backward;
mod cache;
pub(crate) mod compile;
mod context;
mod engine;
mod evaluator;
pub(crate) mod kernels;
mod mover;
mod network;
mod parts;
mod rows;
mod step;
mod supplier;
#[cfg(test)]
pub(crate) mod tests;
mod validator;
mod visible;

pub(crate) use adapter::{Adapter, unseen_cards};
#[cfg(test)]
pub(crate) use adapter::{THREADS_TO_FILL_A_CARD, THREADS_TO_FILL_A_CPU};
pub(crate) use context::{Gpu, groups};
pub(crate) use engine::GpuEngine;
pub(crate) use evaluator::GpuEvaluator;
pub(crate) use network::Network;
pub(crate) use supplier::Supplier;
pub(crate) use validator::Validator;
