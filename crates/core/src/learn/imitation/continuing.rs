//! Telling a user who asks for a longer run in the same folder how to get one.

use std::path::Path;

use serde_json::Value;

use crate::{Result, error::failure, learn::trained::SUMMARY_FILE, store, text::shell_word};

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
        let path = folder.components().as_path().display().to_string();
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
