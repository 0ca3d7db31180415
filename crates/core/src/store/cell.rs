//! The cells of a sweep, as far as loading an agent needs to know them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Format, read_json};

pub const CELL_RESULT_FILE: &str = "result.json";
pub const CELL_RESULT: Format = Format { name: "minolab-cell", version: 1 };

/// If `folder` is a finished cell, the training run in it that was chosen; otherwise `folder` itself.
pub(crate) fn training_folder(folder: &Path) -> PathBuf {
    let chosen = || {
        let result: Value = read_json(&folder.join(CELL_RESULT_FILE), CELL_RESULT).ok()?;
        Some(folder.join(Path::new(result["model"].as_str()?).file_name()?))
    };
    chosen().unwrap_or_else(|| folder.into())
}
