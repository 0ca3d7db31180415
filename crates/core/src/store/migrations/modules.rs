//! Work on a user's own network from 0.2.0, which knew it by a digest that can no longer be made.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;

pub(super) fn forget_digest(claim: &mut Value) {
    let settings = claim.get_mut("settings").and_then(Value::as_object_mut);
    settings.map(|keys| keys.shift_remove("module_code"));
}

/// The revision in the names of those of a sweep's `cells` that start with `stem`, if they all have
/// the same. It is empty if they have none, as those of a Burn module had.
pub(crate) fn revision_of_cells(cells: &Path, stem: &str) -> Option<String> {
    let revision = |cell: fs::DirEntry| {
        let name = cell.file_name().into_string().ok()?;
        let (rest, _) = name.strip_prefix(stem)?.rsplit_once("-seed-")?;
        let code = rest.rsplit_once("-code-").map_or("", |(_, code)| code);
        Some(code.replacen('-', " ", 1))
    };
    let mut all: BTreeSet<_> = fs::read_dir(cells).ok()?.flatten().filter_map(revision).collect();
    all.pop_first().filter(|_| all.is_empty())
}
