//! The settings of `generate`.

use serde::{Deserialize, Serialize};

use crate::{Result, settings::within};

/// What to generate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct GenerateSettings {
    /// Rows in all: 90% for training, 5% for validation and 5% for testing
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "1M", value_parser = crate::settings::count))]
    pub samples: u64,
    /// The most moves in one game
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "200", value_parser = crate::settings::count))]
    pub episode_length: u64,
    /// The share of moves played at random; their labels are still the teacher's
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", default_value = "0.03", value_parser = crate::settings::share))]
    pub explore: f64,
    /// The share of games that start from a high or holed board
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", default_value = "0.25", value_parser = crate::settings::share))]
    pub rough_starts: f64,
    /// Store all the teacher's scores even when they are cheap to recompute
    #[cfg_attr(feature = "clap", arg(long))]
    pub scores: bool,
}

impl Default for GenerateSettings {
    fn default() -> Self {
        Self {
            samples: 1_000_000,
            episode_length: 200,
            explore: 0.03,
            rough_starts: 0.25,
            scores: false,
        }
    }
}

impl GenerateSettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("--samples", self.samples, 3..=10_000_000_000)?;
        within("--episode-length", self.episode_length, 1..=1_000_000_000)?;
        within("--explore", self.explore, 0.0..=1.0)?;
        within("--rough-starts", self.rough_starts, 0.0..=1.0)
    }
}
