//! Sweeps of networks by family, width and depth, with a report. docs/comparing.md gives the method.

mod answer;
mod axes;
mod cell;
mod comparison;
mod defaults;
mod distinct;
mod entry;
mod findings;
mod grid;
mod history;
mod hparams;
mod labels;
mod news;
mod notes;
mod pace;
mod ranking;
mod rate;
mod report;
mod rows;
mod running;
mod settings;
mod sources;
mod sweep;
mod symptoms;
mod tables;
mod vary;

pub(crate) use comparison::Comparison;
pub(crate) use running::{Workers, run_sweep};
pub use settings::{CompareSettings, Family, Rate};
pub use vary::Vary;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{
    Destination, Progress, Result, Shard, dataset::Corpus, device::Device, report::REPORT_FILE,
};

/// A sweep's results. It serialises as the contents of `results.json`.
#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    comparison: Comparison,
    #[serde(skip)]
    report: PathBuf,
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

/// Trains and measures each network that `settings` name on the datasets at `data`, and writes the
/// results and a report in `out`. Finished cells in `out` are kept.
pub fn compare(
    data: &[PathBuf],
    settings: &CompareSettings,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Compared> {
    let corpus = Corpus::open_for_run(data, Default::default(), out)?;
    let workers = Workers { devices: &|| Ok(vec![device.clone()]), shard: Shard::WHOLE };
    let comparison = run_sweep(&corpus, settings, seed, workers, out, progress)?;
    Ok(Compared { comparison, report: out.path.join(REPORT_FILE) })
}
