//! The record of one generation.

use serde::{Deserialize, Serialize};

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
