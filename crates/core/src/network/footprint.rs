//! The record that a model keeps of the positions that it was trained on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The positions that a footprint keeps.
const KEPT: usize = 2048;

/// A sample of the positions that a model was trained on: the distinctive ones with the lowest keys.
/// It shows whether other data holds the same games, however those were copied or renumbered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Footprint(pub BTreeSet<u64>);

impl Footprint {
    /// Every distinctive position with a key up to this was kept.
    pub(crate) fn limit(&self) -> u64 {
        self.0.last().copied().filter(|_| self.0.len() >= KEPT).unwrap_or(u64::MAX)
    }

    pub(crate) fn add(&mut self, keys: impl IntoIterator<Item = u64>) {
        for key in keys {
            if key < self.limit() && self.0.insert(key) && self.0.len() > KEPT {
                self.0.pop_last();
            }
        }
    }

    /// That of training on both.
    pub fn joined(mut self, other: Self) -> Self {
        self.add(other.0);
        self
    }
}
