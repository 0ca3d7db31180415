//! Measurements that are kept on disk, so that an experiment that is run again does not repeat them.

pub(crate) mod cache;
mod cut;
mod seeds;

pub(crate) use cache::{MeasurementCache, trained_player};
pub(crate) use cut::Cut;
pub(crate) use seeds::Evaluation;
