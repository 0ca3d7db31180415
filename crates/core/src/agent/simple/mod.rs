//! Agents that score placements by themselves.

mod fallible;
mod fault;
mod heuristic;
mod landings;
pub(super) mod network;
pub(super) mod random;

pub use fallible::Fallible;
