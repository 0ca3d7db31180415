//! Measurements that are kept on disk, so that an experiment that is run again does not repeat them.

mod cut;
pub(crate) mod gauge;
mod seeds;

pub(crate) use cut::Cut;
pub(crate) use gauge::{Gauge, trained_player};
pub(crate) use seeds::Evaluation;
