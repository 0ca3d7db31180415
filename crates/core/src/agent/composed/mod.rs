//! Agents that pass another agent other placements, another board or a shorter preview.

pub(super) mod filtered;
pub(super) mod on_threads;
pub(super) mod preview_limit;
pub(super) mod reduced;
