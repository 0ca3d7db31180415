//! Bringing what an older release stored up to date, as it is read.

mod training;
mod written;

pub(crate) use training::{defaults, spell_out};
pub(super) use written::writes_inside;
