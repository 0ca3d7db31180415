//! The record of one generation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// How one generation did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Generation {
    /// The highest fitness. Being the best of noisy figures, it flatters.
    pub best: f64,
    /// The mean fitness.
    pub mean: f64,
    /// The moves played so far.
    pub moves: u64,
    /// The fittest weights.
    pub weights: Vec<f32>,
}

impl Generation {
    /// Its figures by name. `step` is its number, from 1.
    pub(crate) fn record(&self, step: u64) -> Map<String, Value> {
        let Self { best, mean, moves, .. } = self;
        let record = json!({ "step": step, "best": best, "mean": mean, "moves": moves });
        record.as_object().cloned().unwrap_or_default()
    }
}
