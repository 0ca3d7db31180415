//! The training settings of runs that were begun under other defaults.

use serde_json::{Value, json};

/// Whether `train` is from before gradients were clipped. Those runs recorded no first weights.
fn is_unclipped(train: &Value) -> bool {
    train.is_object() && train["init"].is_null()
}

/// What such a run's unstated settings stood for.
fn unclipped(train: &Value) -> Value {
    let lr = (train["optimizer"] != "sgd").then_some(0.004);
    json!({ "lr": lr, "clip_norm": 0.0, "init": "he" })
}

/// Writes into a stored `train` the settings that its release did not record.
pub(crate) fn spell_out(train: &mut Value) {
    if is_unclipped(train) {
        let stood_for = unclipped(train);
        for key in ["lr", "clip_norm", "init"] {
            if train[key].is_null() {
                train[key] = stood_for[key].clone();
            }
        }
    }
}

/// Where the defaults that a run may have been begun with differ from today's, as a JSON merge patch
/// of its settings. A run that is given these, and then has its stored `settings`, is that run.
pub(crate) fn defaults(command: &str, settings: &Value) -> Value {
    let train = if command == "compare" { &settings[command]["train"] } else { &settings["train"] };
    let mut patch =
        json!({ "train": if is_unclipped(train) { unclipped(train) } else { json!({}) } });
    let is_full = settings["preset"] == "full";
    if command == "train" && train["arch"] == "mlp:256x2" && train["from"].is_null() {
        patch["train"]["arch"] = train["arch"].clone();
    } else if command == "run" && (is_full || is_unclipped(train)) {
        // The presets trained an MLP.
        let preset = [
            ("arch", Value::Null),
            ("batch_size", Value::Null),
            ("epochs", json!(2)),
            ("lr", json!(0.006)),
        ];
        preset.into_iter().for_each(|(key, value)| patch["train"][key] = value);
        if !is_full {
            patch["generate"] = json!({ "samples": 8_000_000 });
        }
    } else if command == "improve" {
        // `--preset gpu` took larger steps, and no more backups than `cpu`.
        patch["improve"] = json!({
            "backups": 10_000_000, "lr": 0.022, "batch_size": 16_384, "backups_per_step": 4096,
            "buffer": 160_000, "averaging": 1.0, "boards": 12_288,
        });
    }
    patch
}
