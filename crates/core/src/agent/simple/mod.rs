//! Agents that score placements by themselves.

mod fallible;
mod heuristic;
pub(super) mod network;
pub(super) mod random;

pub use fallible::Fallible;
