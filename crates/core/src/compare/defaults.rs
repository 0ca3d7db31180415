//! What a sweep compares when it is not told.

use serde_json::Value;

use super::{CompareSettings, Family};
use crate::{Progress, network::Head};

/// The plain MLP, and beside it the two cheapest families that gain from depth.
const FAMILIES: [(&str, usize); 3] = [("mlp", 64), ("resmlp", 64), ("columns", 16)];
const DEPTHS: [usize; 3] = [1, 2, 4];
const SAMPLES: u64 = 1_800_000;
/// The precision and the moves at which measuring stops.
const MEASURING: (f64, u64) = (0.15, 3_000_000);

impl CompareSettings {
    /// Fills in a sweep that gives an answer in minutes, if it is for policy heads and no family, size or
    /// input is named.
    /// `epochs_given` says whether the number of epochs was chosen, and `earlier` is the identity of
    /// the sweep that this is to resume or grow.
    pub fn or_first_look(
        mut self,
        epochs_given: bool,
        earlier: &Value,
        progress: &dyn Progress,
    ) -> Self {
        let sizes = [&self.width, &self.total_neurons, &self.total_parameters];
        let named = !(self.family.is_empty() && self.arch.is_empty() && self.input.is_empty())
            || sizes.iter().any(|sizes| !sizes.is_empty())
            || self.head != [Head::Policy];
        let later = earlier["grown_by"].as_array().into_iter().flatten();
        if named || later.chain([&earlier["compare"]]).any(names_no_network) {
            return self;
        }
        self.family =
            FAMILIES.map(|(name, width)| Family { name: name.into(), width: Some(width) }).into();
        let families = FAMILIES.map(|(name, width)| format!("{name}:{width}"));
        let mut flags = format!("--family {}", families.join(","));
        if self.hidden_layers.is_empty() {
            self.hidden_layers = DEPTHS.into();
            flags +=
                &format!(" --hidden-layers {}", DEPTHS.map(|depth| depth.to_string()).join(","));
        }
        if self.counts_epochs() && !epochs_given {
            self.samples_seen = vec![SAMPLES];
            flags += &format!(" --samples-seen {SAMPLES}");
        }
        if !self.no_hybrid
            && self.top_p.is_empty()
            && self.min_p.is_empty()
            && self.rerank.is_none()
        {
            self.no_hybrid = true;
            flags += " --no-hybrid";
        }
        if !self.eval.has_limit() && !self.eval.must_split() {
            self.eval = self.eval.limited(Some(MEASURING.0), Some(MEASURING.1));
            flags += &format!(" --precision {} --moves {}", MEASURING.0, MEASURING.1);
        }
        progress.note(&format!(
            "taking a first look, as with {flags}; to add other networks on the same terms, give those flags with another --family"
        ));
        self
    }
}

/// Whether a stored `command` is one in which version 0.1.0 swept plain MLPs by default.
fn names_no_network(command: &Value) -> bool {
    let is_empty = |key: &str| command[key].as_array().is_none_or(Vec::is_empty);
    let keys = ["family", "arch", "input", "width", "total_neurons", "total_parameters"];
    command.is_object()
        && keys.into_iter().all(is_empty)
        && (is_empty("head") || command["head"] == crate::store::to_json(&[Head::Policy]))
}
