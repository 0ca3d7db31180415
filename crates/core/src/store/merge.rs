//! Laying one table of settings over another.

use serde_json::Value;

/// Sets in `table` the keys of `patch`, and in the same way those of the tables inside it.
pub(crate) fn merge(table: &mut Value, patch: &Value) {
    for (key, value) in patch.as_object().into_iter().flatten() {
        match (&mut table[key], value) {
            (inner @ Value::Object(_), Value::Object(_)) => merge(inner, value),
            (slot, _) => *slot = value.clone(),
        }
    }
}
