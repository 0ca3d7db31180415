//! Sweeps of networks by family, width and depth, with a report. docs/comparing.md gives the method.

mod answer;
mod axes;
mod cell;
mod comparison;
mod defaults;
mod distinct;
mod entry;
mod findings;
mod foreign;
mod grid;
mod history;
mod hparams;
mod labels;
mod news;
mod notes;
mod ranking;
mod rate;
mod report;
mod revisions;
mod rows;
mod running;
mod settings;
mod sources;
mod sweep;
mod symptoms;
mod tables;
mod vary;

pub(crate) use comparison::Comparison;
pub(crate) use running::run_sweep;
pub(crate) use settings::CompareSettings;
pub use settings::{CompareOptions, Rate, SweptFamily};
pub use vary::Vary;

use std::path::{Path, PathBuf};

use serde::Serialize;

/// A sweep's results. It serialises as the contents of `results.json`.
#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub(crate) comparison: Comparison,
    #[serde(skip)]
    pub(crate) report: PathBuf,
}

impl Compared {
    /// Sentences on which network is best, and which differences are significant.
    pub fn conclusion(&self) -> Vec<String> {
        self.comparison.answer()
    }

    /// Each cell that failed, with its error. A cell is one network with one training seed.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.comparison.failures.iter().map(|failure| (&*failure.cell, &*failure.error))
    }

    /// The HTML report.
    pub fn report(&self) -> &Path {
        &self.report
    }
}
