//! Going on from a run with `--from`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{
    TrainSettings,
    length::{Length, steps_before},
};
use crate::{
    Result, error::failure, learn::trained::SUMMARY_FILE, paths::Shown, store, text::shell_word,
};

/// How far the run with the identity `parent` got through its shuffled epochs of `rows`, if the run
/// with the identity `own` has the same epochs.
pub(super) fn rows_seen(parent: &Value, own: &Value, rows: u64) -> Option<u64> {
    let same =
        |key| parent.pointer(key).unwrap_or_default() == own.pointer(key).unwrap_or_default();
    if !["/data", "/seed", "/train/train_rows"].into_iter().all(same) {
        return None;
    }
    let Length { batch_size, steps_per_epoch, steps } =
        Length::of(&TrainSettings::deserialize(parent.get("train")?).ok()?, rows);
    let first = steps_before(parent["first_row"].as_u64().unwrap_or(0), rows, batch_size);
    let last = first.checked_add(steps)?;
    (last / steps_per_epoch)
        .checked_mul(rows)?
        .checked_add(last % steps_per_epoch * batch_size as u64)
}

/// Fails with the flags that go on from the run in `folder`, if the identity `now` differs from its
/// `earlier` one only in being longer.
///
/// A run cannot simply be lengthened: its learning rate is laid out over the length that it was given.
pub(super) fn refuse_longer(folder: &Path, earlier: &Value, now: &Value) -> Result<()> {
    for key in ["epochs", "samples_seen"] {
        let length = |identity: &Value| identity["train"][key].as_u64();
        let Some((was, asked)) = length(earlier).zip(length(now)) else { continue };
        let mut shortened = now.clone();
        shortened["train"][key] = was.into();
        if asked <= was || store::check_identity(folder, earlier, &shortened).is_err() {
            continue;
        }
        let flag = format!("--{}", key.replace('_', "-"));
        let first = match folder.join(SUMMARY_FILE).exists() {
            true => String::new(),
            false => format!("finish it with {flag} {was}, and then "),
        };
        let path = folder.components().as_path().shown();
        return Err(failure!(
            "{path} already holds a run with other settings (train.{key} was {was}, now {asked}), and its learning rate was laid out for {was}. To go on from it, {first}give these in place of {flag}, --out and any --from:\n  --from {} {flag} {} --out {}\nTo train all {asked} from the start, choose another --out, or add --force to replace it",
            // A bare name could be a built-in agent's.
            shell_word(&Path::new(".").join(&path).display().to_string()),
            asked - was,
            shell_word(&format!("{path}-{asked}")),
        ));
    }
    Ok(())
}
