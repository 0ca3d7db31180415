//! Agents that look at later pieces, with another agent as their judge, and the planner.

pub(super) mod beam;
pub(super) mod budget;
pub(super) mod look_ahead;
pub(super) mod minimax;
pub(super) mod plan;
pub(super) mod scale;
pub(super) mod tree_search;
