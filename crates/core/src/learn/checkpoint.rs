//! All that a run needs to go on exactly where it stopped, in one safetensors file.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::{
    Error, Result,
    store::{self, Format},
};

pub(super) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const FORMAT: Format = Format { name: "minolab-checkpoint", version: 1 };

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
    /// The engine's, such as a loss scale.
    #[serde(default, rename = "notes", skip_serializing_if = "Vec::is_empty")]
    pub extra_state: Vec<f32>,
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

/// Named lists of floats. A board's columns have at most 24 bits, so floats hold them exactly.
#[derive(Default)]
pub(super) struct Arrays(BTreeMap<String, Vec<f32>>);

impl Arrays {
    pub fn put(&mut self, name: &str, values: Vec<f32>) {
        self.0.insert(name.into(), values);
    }

    /// The list `name`, which must hold `length` finite values.
    pub fn take(&mut self, name: &str, length: usize) -> Result<Vec<f32>, String> {
        let values = self.0.remove(name).filter(|own| own.len() == length && all_finite(own));
        values.ok_or_else(|| format!("its {name} do not fit this run"))
    }
}

pub(super) fn write(path: &Path, status: &RunStatus, arrays: &Arrays) -> Result<()> {
    let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let data: Vec<(_, Vec<u8>)> = arrays.0.iter().map(|(name, own)| (name, bytes(own))).collect();
    let views = data.iter().map(|(name, bytes)| {
        let view = TensorView::new(Dtype::F32, vec![bytes.len() / 4], bytes);
        (name, view.expect("the data fits the shape"))
    });
    let metadata = HashMap::from([("minolab".into(), FORMAT.signed(status).to_string())]);
    let file = safetensors::serialize(views, Some(metadata));
    store::write(path, &file.map_err(|cause| Error::in_file(path, cause))?)
}

/// Reads a checkpoint, and lets `restore` take its arrays.
pub(super) fn read<T>(
    path: &Path,
    restore: impl FnOnce(&RunStatus, &mut Arrays) -> Result<T, String>,
) -> Result<(RunStatus, T)> {
    let bytes = store::read(path, 1 << 33)?;
    let parse = || {
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|cause| cause.to_string())?;
        let metadata = header.metadata().as_ref().and_then(|keys| keys.get("minolab"));
        let status: RunStatus = store::from_json(metadata.ok_or("it has no metadata")?, FORMAT)?;
        if status.recorded_step > status.step {
            return Err("its metrics do not fit its step".into());
        }
        let mut arrays = Arrays::default();
        let tensors = SafeTensors::deserialize(&bytes).map_err(|cause| cause.to_string())?;
        for (name, view) in tensors.iter() {
            let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes);
            arrays.put(name, values.collect());
        }
        let restored = restore(&status, &mut arrays)?;
        Ok((status, restored))
    };
    parse().map_err(|cause: String| {
        Error::in_file(path, format!("{cause}; restore it, or remove it to train from the start"))
    })
}
