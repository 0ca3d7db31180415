//! What a sweep compares when it is not told.

use serde_json::Value;

use super::{CompareSettings, settings::Family};
use crate::network::Head;

/// The plain MLP, and beside it the two cheapest families that gain from depth.
const FAMILIES: [(&str, usize); 3] = [("mlp", 64), ("resmlp", 64), ("columns", 16)];
const DEPTHS: [usize; 3] = [1, 2, 4];
const SAMPLES: u64 = 1_800_000;
/// The precision and the moves at which measuring stops.
const MEASURING: (f64, u64) = (0.15, 3_000_000);

impl CompareSettings {
    /// Fills in a sweep that gives an answer in minutes, if no family, size, input or head is named.
    /// `epochs_given` says whether the number of epochs was chosen, and `earlier` is the identity of
    /// the sweep that this is to resume or grow.
    pub fn or_first_look(mut self, epochs_given: bool, earlier: &Value) -> Self {
        let sizes = [&self.width, &self.total_neurons, &self.total_parameters];
        let named = !(self.family.is_empty() && self.arch.is_empty() && self.input.is_empty())
            || sizes.iter().any(|sizes| !sizes.is_empty())
            || self.head != [Head::Policy];
        // Version 0.1.0 swept plain MLPs, and stored no family for them.
        let is_unnamed = |key: &str| earlier["compare"][key].as_array().is_none_or(Vec::is_empty);
        let began_plain = earlier["compare"].is_object()
            && ["family", "arch", "width", "total_neurons", "total_parameters"]
                .into_iter()
                .all(is_unnamed);
        if named || began_plain {
            return self;
        }
        self.family =
            FAMILIES.map(|(name, width)| Family { name: name.into(), width: Some(width) }).into();
        if self.hidden_layers.is_empty() {
            self.hidden_layers = DEPTHS.into();
        }
        if self.counts_epochs() && !epochs_given {
            self.samples_seen = vec![SAMPLES];
        }
        self.no_hybrid |= self.top_p.is_empty() && self.min_p.is_empty() && self.rerank.is_none();
        if !self.eval.has_limit() && !self.eval.must_split() {
            self.eval = self.eval.limited(Some(MEASURING.0), Some(MEASURING.1));
        }
        self
    }
}
