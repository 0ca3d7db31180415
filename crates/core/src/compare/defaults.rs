//! What a sweep compares when it is not told.

use serde_json::Value;

use super::{CompareSettings, Family, vary::Choice};
use crate::{
    Progress,
    agent::Source,
    game::Rules,
    network::{Blueprint, Head},
};

/// The plain MLP, and beside it the two cheapest families that gain from depth.
const FAMILIES: [(&str, usize); 3] = [("mlp", 64), ("resmlp", 64), ("columns", 16)];
const DEPTHS: [usize; 3] = [1, 2, 4];
const SAMPLES: u64 = 1_800_000;
/// The precision and the moves at which measuring stops.
const MEASURING: (f64, u64) = (0.15, 3_000_000);

impl CompareSettings {
    /// Fills in a sweep that gives an answer in minutes, if no family or size is named. Without `--vary`,
    /// it must also be for policy heads, and name no input.
    /// `epochs_given` says whether the number of epochs was chosen, and `earlier` is the identity of
    /// the sweep that this is to resume or grow.
    pub fn or_first_look(
        mut self,
        rules: Rules,
        epochs_given: bool,
        earlier: &Value,
        progress: &dyn Progress,
    ) -> Self {
        self = self.with_axes_merged();
        let sizes = [&self.width, &self.total_neurons, &self.total_parameters];
        let is_usual = self.input.is_empty() && self.head == [Head::Policy];
        let named = !(self.family.is_empty() && self.arch.is_empty())
            || sizes.iter().any(|sizes| !sizes.is_empty())
            || (!is_usual && self.vary.is_empty());
        let later = earlier["grown_by"].as_array().into_iter().flatten();
        if named || later.chain([&earlier["compare"]]).any(names_no_network) {
            return self;
        }
        let mut flags = match self.first_model() {
            Some(network) if self.hidden_layers.is_empty() && is_usual => {
                (self.arch, self.input, self.head) =
                    (vec![network.arch.to_string()], vec![network.input], vec![network.head]);
                format!("--arch {} --input {} --head {}", network.arch, network.input, network.head)
            }
            _ if self.vary.is_empty() => self.sweep(&FAMILIES, &DEPTHS),
            _ => self.sweep(&[if is_usual { ("columns", 32) } else { ("mlp", 64) }], &[2]),
        };
        if self.counts_epochs() && !epochs_given && !self.varies("epochs") {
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
        if rules.scoring().is_none() && !self.eval.has_limit() && !self.eval.must_split() {
            self.eval = self.eval.limited(Some(MEASURING.0), Some(MEASURING.1));
            flags += &format!(" --precision {} --moves {}", MEASURING.0, MEASURING.1);
        }
        progress.note(&format!(
            "taking a first look, as with {flags}; to add other networks on the same terms, give those flags with another --family"
        ));
        self
    }

    /// Sweeps `families`, at `depths` unless it has its own. Returns the flags that would do so.
    fn sweep(&mut self, families: &[(&str, usize)], depths: &[usize]) -> String {
        let family =
            |&(name, width): &(&str, usize)| Family { name: name.into(), width: Some(width) };
        self.family = families.iter().map(family).collect();
        let families: Vec<_> =
            families.iter().map(|(name, width)| format!("{name}:{width}")).collect();
        let mut flags = format!("--family {}", families.join(","));
        if self.hidden_layers.is_empty() {
            self.hidden_layers = depths.into();
            let depths: Vec<_> = depths.iter().map(usize::to_string).collect();
            flags += &format!(" --hidden-layers {}", depths.join(","));
        }
        flags
    }

    /// The network of the first model that `--vary from` names.
    fn first_model(&self) -> Option<Blueprint> {
        let load = |choice: &&Choice| Source::model(&choice.text, "").ok();
        self.choices("from").iter().find_map(load).map(|model| model.blueprint)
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
