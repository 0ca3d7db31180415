//! Heuristics as JSON.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{FeatureSet, Heuristic};
use crate::{
    Error, Result,
    error::{require, usage},
    game::Rules,
    store::{self, Format},
};

const FORMAT: Format = Format { name: "minolab-heuristic", version: 1 };

#[derive(Serialize, Deserialize)]
pub(super) struct StoredHeuristic {
    features: String,
    #[serde(default)]
    reduced: bool,
    weights: Map<String, Value>,
}

impl From<Heuristic> for StoredHeuristic {
    fn from(heuristic: Heuristic) -> Self {
        let names = heuristic.features.names().into_iter().map(String::from);
        let weights = names.zip(heuristic.weights().iter().map(store::to_json)).collect();
        Self { features: heuristic.features.to_string(), reduced: heuristic.reduced, weights }
    }
}

impl TryFrom<StoredHeuristic> for Heuristic {
    type Error = Error;

    fn try_from(stored: StoredHeuristic) -> Result<Self> {
        let features: FeatureSet = clap::ValueEnum::from_str(stored.features.trim(), true)
            .map_err(|_| {
                usage!("\"features\" is {:?}; it must be dt, thesis11 or thesis15", stored.features)
            })?;
        let given: Map<_, _> = stored
            .weights
            .into_iter()
            .map(|(name, weight)| (name.to_lowercase(), weight))
            .collect();
        let names = features.names();
        for key in given.keys() {
            require!(
                names.contains(&key.as_str()),
                "{key:?} is not a {features} feature; they are {}",
                names.join(", ")
            );
        }
        let weight = |&name: &&str| match given.get(name) {
            None => Err(usage!("the weight of {name} is missing; give 0 to ignore a feature")),
            Some(value) => (value.as_f64().map(|weight| weight as f32))
                .ok_or_else(|| usage!("the weight of {name} is {value}; it must be a number")),
        };
        let weights = names.iter().map(weight).collect::<Result<Vec<_>>>()?;
        Ok(Self::new(features, &weights)?.reduced(stored.reduced))
    }
}

/// A weights file: a heuristic and, if `tune` wrote it, how it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WeightsFile {
    #[serde(flatten)]
    pub heuristic: Heuristic,
    #[serde(default)]
    pub rules: Option<Rules>,
    #[serde(default)]
    pub settings: Value,
    #[serde(default)]
    pub outcome: Value,
}

impl WeightsFile {
    pub fn parse(text: &str) -> Result<Self, String> {
        store::from_json(text, FORMAT)
    }

    pub fn read(path: &Path) -> Result<Self> {
        store::read_json(path, FORMAT)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        store::write_json(path, FORMAT, self)
    }
}
