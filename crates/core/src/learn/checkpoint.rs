//! All that a run needs to go on exactly where it stopped, in one safetensors file.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use safetensors::{SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::{
    Error, Result,
    engine::{State, Tensor},
    store::{self, Format, migrations},
};

pub(super) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const FORMAT: Format = Format { name: "minolab-checkpoint", version: 2 };
/// What the names of an engine's tensors begin with.
const ENGINE: &str = "engine/";

/// Where a run stands.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RunStatus {
    pub step: u64,
    /// The loss summed since the last record, and that record's step.
    pub loss: f64,
    pub recorded_step: u64,
    pub records: Vec<Record>,
    /// The review of the model that the run was given to start from.
    #[serde(default)]
    pub start: Option<Reviewed>,
    pub best: Option<Reviewed>,
    /// Reviews since the best one.
    pub stale_reviews: u64,
    /// The steps timed, which leave out each process's warm-up, and the time that they took.
    pub timed_steps: u64,
    pub timed_seconds: f64,
    /// All time spent.
    pub seconds: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reviewed {
    pub merit: f64,
    /// The top of the merit's interval.
    pub highest_plausible_merit: Option<f64>,
    pub record: Record,
}

pub(super) fn all_finite(values: &[f32]) -> bool {
    values.iter().all(|value| value.is_finite())
}

/// A task's named lists of floats. A board's columns have at most 24 bits, so floats hold them exactly.
#[derive(Default)]
pub(super) struct Arrays(BTreeMap<String, Tensor>);

impl Arrays {
    pub fn put(&mut self, name: &str, values: Vec<f32>) {
        self.0.insert(name.into(), values.into());
    }

    /// The list `name`, which must hold `length` finite values.
    pub fn take(&mut self, name: &str, length: usize) -> Result<Vec<f32>, String> {
        let values = self.0.remove(name).and_then(|own| Some(own.floats()?.to_vec()));
        let values = values.filter(|own| own.len() == length && all_finite(own));
        values.ok_or_else(|| format!("its {name} do not fit this run"))
    }
}

pub(super) fn write(
    path: &Path,
    status: &RunStatus,
    state: State,
    mut arrays: Arrays,
) -> Result<()> {
    arrays.put("parameters", state.parameters);
    let engines = state.tensors.into_iter().map(|(name, own)| (format!("{ENGINE}{name}"), own));
    arrays.0.extend(engines);
    let views = arrays.0.iter().map(|(name, own)| {
        let view = TensorView::new(own.dtype(), own.shape().into(), own.bytes());
        (name, view.expect("the data fits the shape"))
    });
    let metadata = HashMap::from([("minolab".into(), FORMAT.signed(status).to_string())]);
    let file = safetensors::serialize(views, Some(metadata));
    store::write(path, &file.map_err(|cause| Error::in_file(path, cause))?)
}

/// Reads the checkpoint of a network with this many `parameters`, and lets `restore` take its task's arrays.
pub(super) fn read(
    path: &Path,
    parameters: usize,
    restore: impl FnOnce(&RunStatus, &mut Arrays) -> Result<(), String>,
) -> Result<(RunStatus, State)> {
    let bytes = store::read(path, 1 << 33)?;
    let parse = || -> Result<_, Box<dyn std::error::Error>> {
        let (_, header) = SafeTensors::read_metadata(&bytes)?;
        let metadata = header.metadata().as_ref().and_then(|keys| keys.get("minolab"));
        let metadata = metadata.ok_or("it has no metadata")?;
        let status: RunStatus = store::from_json(metadata, FORMAT)?;
        if status.recorded_step > status.step {
            return Err("its metrics do not fit its step".into());
        }
        let mut arrays = Arrays::default();
        for (name, view) in SafeTensors::deserialize(&bytes)?.iter() {
            arrays
                .0
                .insert(name.into(), Tensor::new(view.dtype(), view.shape().into(), view.data())?);
        }
        migrations::update_tensors(&serde_json::from_str(metadata)?, &mut arrays.0);
        restore(&status, &mut arrays)?;
        let mut state = State::new(arrays.take("parameters", parameters)?);
        let engines = |(name, own): (String, _)| Some((name.strip_prefix(ENGINE)?.into(), own));
        state.tensors = arrays.0.into_iter().filter_map(engines).collect();
        state.check()?;
        Ok((status, state))
    };
    parse().map_err(|cause| {
        Error::in_file(path, format!("{cause}; restore it, or remove it to train from the start"))
    })
}
