//! The tensors of a checkpoint.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::engine::Tensor;

/// Version 1 had Adam's moments beside the task's arrays, and an engine's other numbers in its `header`.
pub(crate) fn update_tensors(header: &Value, tensors: &mut BTreeMap<String, Tensor>) {
    if header["version"] != 1 {
        return;
    }
    for name in ["first_moments", "second_moments"] {
        let moments = tensors.remove(name).unwrap_or_else(|| Vec::new().into());
        tensors.insert(format!("engine/{name}"), moments);
    }
    // The GPU's kernels kept their loss scale there, and a family's own engine whatever it liked.
    if let Ok(notes) = Vec::<f32>::deserialize(&header["notes"]) {
        let name = if notes.len() == 3 { &["notes", "loss_scale"][..] } else { &["notes"] };
        tensors.extend(name.iter().map(|name| (format!("engine/{name}"), notes.clone().into())));
    }
}
