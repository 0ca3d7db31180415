//! What `run` found.

use serde::Serialize;

use super::Config;
use crate::{evaluate::Measurement, game::Rules};

pub(super) const DATA: &str = "data";
pub(super) const NETWORK: &str = "network";
pub(super) const CHAMPION: &str = "champion";

/// What `run` found. It serialises as the contents of `summary.json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The device that trained the network.
    pub device: String,
    /// The rules of every stage.
    pub rules: Rules,
    /// The network's agreement with the heuristic's labels.
    pub validation_agreement: Option<f64>,
    /// The same on positions that it never saw.
    pub unseen_agreement: Option<f64>,
    /// Those two as a sentence.
    #[serde(skip)]
    pub(crate) agreement: String,
    /// The strength of the evolved heuristic.
    pub heuristic: Measurement,
    /// That of the network which imitates it.
    pub network: Measurement,
    /// That of the two together.
    pub hybrid: Measurement,
    /// That of the network from self-play.
    pub champion: Measurement,
    pub(crate) settings: Config,
    /// The HTML report.
    #[serde(skip)]
    pub report: std::path::PathBuf,
}

impl Summary {
    pub(crate) fn results(&self) -> [(&'static str, &Measurement); 4] {
        [
            ("heuristic", &self.heuristic),
            ("network", &self.network),
            ("hybrid", &self.hybrid),
            ("champion", &self.champion),
        ]
    }
}
