//! Agents that pass another agent other placements, or another board.

pub(super) mod filtered;
pub(super) mod on_threads;
pub(super) mod reduced;
