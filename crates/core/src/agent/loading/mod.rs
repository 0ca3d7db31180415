//! From the text that names an agent to the agent.

pub(super) mod choice;
mod deepen;
pub(super) mod own;
pub(super) mod player;
mod playing;
pub(super) mod snapshot;
pub(super) mod source;
mod spec;
pub mod usual;
