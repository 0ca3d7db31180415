//! Names for the versions of a user's code, which tell its cells from those of other versions.
//!
//! A behaviour is matched within rounding, so no digest of it is the same on every machine. A sweep
//! names each one when it first meets it, and keeps the list in its identity.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{cell::CELLS, entry::Entry};
use crate::{
    Destination, ErrorKind, Result,
    network::Behaviour,
    paths::Shown,
    store::{self, migrations},
};

/// Their key in a sweep's identity.
pub(super) const REVISIONS: &str = "revisions";
/// The revision of code that fails when it is tried. Its cells then fail in the same way.
const FAILING: &str = "failing";

#[derive(Serialize, Deserialize)]
struct Revision {
    /// Its architecture, input and head, as the names of its cells begin.
    network: String,
    default_rate: f32,
    name: String,
    behaviour: Behaviour,
}

/// Gives each of `entries` whose code can change its revision, and adds any new one to `identity`.
/// `earlier` holds cells that the sweep goes on from. Returns warnings.
pub(super) fn name_revisions<'a>(
    entries: impl Iterator<Item = &'a mut Entry>,
    identity: &mut Value,
    earlier: Option<&Destination>,
) -> Result<Vec<String>> {
    let mut known = Vec::<Revision>::deserialize(&identity[REVISIONS]).unwrap_or_default();
    let mut warnings = Vec::new();
    for entry in entries {
        let behaviour = match entry.network.behaviour() {
            Ok(Some(behaviour)) => behaviour,
            Ok(None) => continue,
            Err(cause) if cause.kind() != ErrorKind::Agent => return Err(cause),
            Err(_) => {
                entry.revision = Some(FAILING.into());
                continue;
            }
        };
        let (network, default_rate) = (entry.network_stem(), entry.network.arch.usual_rate());
        let earlier = earlier.filter(|_| known.iter().all(|own| own.network != network));
        let same = known.iter().find(|own| {
            (&own.network, own.default_rate) == (&network, default_rate)
                && own.behaviour.matches(&behaviour)
        });
        let name = if let Some(same) = same {
            same.name.clone()
        } else {
            let unchecked = earlier.and_then(|out| unchecked(entry, &out.path));
            if let Some(out) = earlier.filter(|_| unchecked.is_some()) {
                warnings.push(format!(
                    "{} does not record how {} behaved, so its code cannot be checked; if that has changed, choose another --out",
                    out.path.shown(),
                    entry.network.arch
                ));
            }
            let digest = store::checksum(store::to_json(&behaviour).to_string().as_bytes());
            let name = unchecked.unwrap_or(format!("{} {default_rate}", &digest[..12]));
            known.push(Revision { network, default_rate, name: name.clone(), behaviour });
            name
        };
        entry.revision = Some(name).filter(|name| !name.is_empty());
    }
    if !known.is_empty() {
        identity[REVISIONS] = store::to_json(&known);
    }
    Ok(warnings)
}

/// The revision of the cells in `root` that could be `entry`'s, though no behaviour was recorded for them.
fn unchecked(entry: &Entry, root: &Path) -> Option<String> {
    let network = &entry.network;
    let name = migrations::revision_of_cells(&root.join(CELLS), &entry.network_stem())?;
    let has_recipe = network.own_optimizer().is_some() || network.has_own_loss();
    (name != FAILING && network.arch.options.is_empty() && !has_recipe).then_some(name)
}
