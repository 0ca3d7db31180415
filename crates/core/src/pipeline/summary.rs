//! What `run` found.

use serde::Serialize;

use super::Config;
use crate::{evaluate::Measurement, game::Rules};

pub(super) const DATA: &str = "data";
pub(super) const NETWORK: &str = "network";
pub(super) const CHAMPION: &str = "champion";

#[derive(Serialize)]
pub(crate) struct Summary {
    pub device: String,
    pub rules: Rules,
    pub validation_agreement: Option<f64>,
    pub unseen_agreement: Option<f64>,
    /// Those two as a sentence.
    #[serde(skip)]
    pub agreement: String,
    pub heuristic: Measurement,
    pub network: Measurement,
    pub hybrid: Measurement,
    pub champion: Measurement,
    pub settings: Config,
}

impl Summary {
    pub fn results(&self) -> [(&'static str, &Measurement); 4] {
        [
            ("heuristic", &self.heuristic),
            ("network", &self.network),
            ("hybrid", &self.hybrid),
            ("champion", &self.champion),
        ]
    }
}
