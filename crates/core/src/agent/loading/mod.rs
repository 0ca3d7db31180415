//! From the text that names an agent to the agent.

mod deepen;
pub(super) mod own;
pub(super) mod player;
pub(super) mod snapshot;
pub(super) mod source;
mod spec;
