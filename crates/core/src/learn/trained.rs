//! What a training run did, and its summary on disk.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::Plan;
use crate::{
    Result,
    device::EngineChoice,
    engine::{Dtype, StepTraffic},
    error::failure,
    game::Rules,
    network::{MODEL_FILE, Model},
    paths::Shown,
    store::{self, Format, Output},
    text::percent,
};

pub(super) const SUMMARY_FILE: &str = "summary.json";
pub(super) const SUMMARY: Format = Format { name: "minolab-training", version: 1 };

/// What a training run did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trained {
    /// The device that took the last steps.
    pub device: String,
    /// The engine that took them. `None` for a family's own, or if it was not recorded.
    #[serde(default)]
    pub engine: Option<EngineChoice>,
    /// What it multiplied in.
    #[serde(default)]
    pub dtype: Dtype,
    /// The optimiser, such as `muon`.
    #[serde(default)]
    pub optimizer: String,
    /// The peak learning rate.
    #[serde(default)]
    pub lr: f64,
    /// Gradient steps taken in all.
    pub steps: u64,
    /// The step that this call began from, if an earlier one had got that far.
    pub resumed_from_step: Option<u64>,
    /// The kept model's top-1 agreement on the validation split; `None` for `improve`.
    pub validation_agreement: Option<f64>,
    /// The same on only those positions that no training row has, from a sample of the split.
    #[serde(default)]
    pub unseen_agreement: Option<f64>,
    /// Samples a second in gradient steps, leaving out reviews and warm-up.
    pub samples_per_second: f64,
    /// All time spent.
    pub seconds: f64,
    /// The number of parameters.
    pub parameters: usize,
    /// Whether it ran out of patience, or was stopped.
    pub stopped_early: bool,
    /// Whether [`Progress::record`](crate::Progress::record) stopped it, so that it can go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The metrics of the kept model's review.
    pub best: serde_json::Map<String, Value>,
    /// The metrics of the `from` model, before the first step.
    #[serde(default)]
    pub start: Option<serde_json::Map<String, Value>>,
    /// Reasons to doubt the kept model.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The rules that it was trained under.
    #[serde(skip)]
    pub rules: Rules,
    /// On a wgpu device, for the steps that this call timed.
    #[serde(skip)]
    pub(crate) traffic: Option<StepTraffic>,
}

impl Trained {
    /// Such as `91.0% of validation labels, and 90.2% of those on positions that it never saw`.
    pub(crate) fn agreement_in_words(&self) -> String {
        let unseen = (self.unseen_agreement).map(|share| {
            format!(", and {} of those on positions that it never saw", percent(share))
        });
        let all = percent(self.validation_agreement.unwrap_or_default());
        format!("{all} of validation labels{}", unseen.unwrap_or_default())
    }
}

/// What `summary.json` holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    #[serde(flatten)]
    pub trained: Trained,
    /// That of the model that it describes, if that was recorded.
    pub fingerprint: Option<String>,
}

/// The summary of the finished run in `output`, if it has one and still has its model.
pub(super) fn finished(plan: &Plan, output: &Output, force: bool) -> Result<Option<Trained>> {
    let path = output.join(SUMMARY_FILE);
    let Some(model) = path.exists().then(|| Model::read(output.path()).ok()).flatten() else {
        return Ok(None);
    };
    let Summary { trained, fingerprint } = store::read_json(&path, SUMMARY)?;
    let is_own = match fingerprint {
        Some(fingerprint) => fingerprint == model.fingerprint(),
        None => {
            model.provenance["seed"] == plan.model.provenance["seed"]
                && model.blueprint == plan.model.blueprint
        }
    };
    match is_own || force {
        true => Ok(is_own.then_some(trained)),
        false => Err(failure!(
            "{} is not the model that this run trained; move it, or add --force to train it again",
            output.join(MODEL_FILE).shown()
        )),
    }
}
