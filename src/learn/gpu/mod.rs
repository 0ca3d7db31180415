//! Training and inference on a wgpu device, with kernels of our own. docs/gpu.md gives the design.

mod adapter;
mod backward;
mod cache;
mod compile;
mod context;
mod engine;
mod evaluator;
mod games;
mod kernels;
mod mover;
mod network;
mod parts;
mod rows;
mod step;
#[cfg(test)]
mod tests;
mod validator;
mod visible;

pub(super) use adapter::{Adapter, unseen_cards};
pub(super) use context::Gpu;
pub(super) use engine::GpuEngine;
pub(super) use evaluator::GpuEvaluator;
pub(super) use validator::Validator;
