//! Showing an agent's play, and lending it to other programs.

mod animation;
mod bot;
mod field;
mod session;
mod terminal;
mod view;

pub(crate) use animation::record;
pub(crate) use bot::Bot;
pub(crate) use session::{Score, Session};
pub(crate) use terminal::{PACES, watch};
