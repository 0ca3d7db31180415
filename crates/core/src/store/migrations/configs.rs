//! The `config.toml` that `run` saves.

use serde_json::Value;

use super::{
    results::update_eval,
    runs::{spell_out_pipeline_training, spell_out_self_play},
};

/// A key of each section that every release has saved. A person seldom types one, and never all.
const ALWAYS_SAVED: [&str; 6] = [
    "/version",
    "/tune/game_cap",
    "/generate/rough_starts",
    "/train/memory_limit",
    "/improve/unlisted",
    "/eval/audit",
];

/// Brings a config file up to date, if an earlier release saved it.
pub(crate) fn update_config(file: &mut Value) {
    let is_from_0_2 = file.as_object_mut().and_then(|keys| keys.remove("estimator")).is_some();
    if !file["release"].is_null() || ALWAYS_SAVED.iter().any(|key| file.pointer(key).is_none()) {
        return;
    }
    // Those releases took keys that do nothing.
    file["allow_idle_keys"] = true.into();
    spell_out_pipeline_training(&mut file["train"]);
    spell_out_self_play(&mut file["improve"]);
    if !is_from_0_2 {
        // The presets of 0.1.0 set these, which now ask for splitting.
        let (key, preset) = if file["preset"] == "full" { ("boards", 7) } else { ("burn_in", 150) };
        update_eval(&mut file["eval"]);
        if let Some(eval) = file["eval"].as_object_mut() {
            eval.retain(|own, value| !value.is_null() && (own != key || *value != preset));
        }
    }
}
