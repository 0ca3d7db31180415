//! Linear heuristics: feature sets, weights, and the kernel that scores placements with them.

mod catalogue;
mod dt;
mod file;
mod kernel;
mod linear;
mod published;
#[cfg(test)]
mod reference;
mod scoring;
mod signs;
mod thesis;

pub use catalogue::FeatureSet;
pub(crate) use file::WeightsFile;
pub use linear::Heuristic;
pub(crate) use published::{NAMES, published};
