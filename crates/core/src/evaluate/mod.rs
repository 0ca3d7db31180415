//! Measuring strength: by playing games, or by splitting where games are too long to play.

mod audit;
mod bins;
mod burn_in;
mod choosing;
mod feasible;
mod history;
mod interval;
mod job;
mod measurement;
mod play;
mod pooling;
mod population;
mod rarity;
mod replica;
mod resampling;
mod rough;
mod seeds;
mod settings;
mod splitting;
mod stopping;
mod tally;

pub(crate) use bins::{Bins, STEEP};
pub use choosing::measure;
pub use interval::Ratio;
pub(crate) use interval::{Estimate, ratio, share_of_replicas};
pub(crate) use job::Job;
pub use measurement::{Audit, Measurement};
pub(crate) use play::Games;
pub(crate) use population::Focus;
pub(crate) use replica::Witness;
pub(crate) use rough::{RoughReplica, rough_estimate};
pub(crate) use seeds::{SeedComparisons, pooled_means};
pub use settings::{EvalSettings, Method};
pub(crate) use splitting::{Followed, follow};
pub(crate) use tally::Tally;
