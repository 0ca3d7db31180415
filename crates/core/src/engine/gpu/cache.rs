//! Compiled kernels on disk. CubeCL's own cache holds only SPIR-V, and needs a database.

use std::{fs, path::PathBuf, sync::LazyLock};

use etcetera::BaseStrategy;

use crate::store;

/// This build's folder, since another build may compile the same description differently.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let build = store::checksum(buildid::build_id()?);
    Some(
        etcetera::choose_base_strategy()
            .ok()?
            .cache_dir()
            .join("minolab/kernels")
            .join(&build[..16]),
    )
});

/// The WGSL of the kernel that `description` names: from disk, or else from `compile`.
pub(super) fn source(
    description: &str,
    compile: impl FnOnce() -> Option<String>,
) -> Option<String> {
    let Some(folder) = FOLDER.as_ref() else { return compile() };
    let path = folder.join(&store::checksum(description.as_bytes())[..32]).with_extension("wgsl");
    // A checksum on the first line keeps a damaged file from running.
    let sealed = |source: &str| format!("// {}\n{source}", store::checksum(source.as_bytes()));
    if let Ok(stored) = fs::read_to_string(&path)
        && let Some((_, source)) = stored.split_once('\n')
        && sealed(source) == stored
    {
        return Some(stored);
    }
    let source = sealed(&compile()?);
    // A cache that cannot be written only costs time.
    let _ = store::write(&path, source.as_bytes());
    Some(source)
}
