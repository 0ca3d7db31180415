//! Compiled kernels on disk. CubeCL's own cache holds only SPIR-V, and needs a database.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::SystemTime,
};

use etcetera::BaseStrategy;

use crate::store;

/// The builds whose kernels are kept. A user may have a few, such as the command and the Python package.
const BUILDS_KEPT: usize = 3;
/// The file whose time says when a build last ran.
const LAST_USE: &str = "last-use";

fn home() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("minolab"))
}

/// This build's folder, since another build may compile the same description differently.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let build = store::checksum(buildid::build_id()?);
    let folder = home()?.join("kernels").join(&build[..16]);
    // A cache that cannot be written or tidied only costs time and room.
    let _ = store::write(&folder.join(LAST_USE), &[]);
    remove_old_builds(folder.parent()?);
    Some(folder)
});

/// Removes the folders of all but the builds that ran last.
fn remove_old_builds(kernels: &Path) {
    let is_build = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let entries = fs::read_dir(kernels).into_iter().flatten().flatten();
    let mut builds: Vec<_> = entries.map(|entry| entry.path()).filter(is_build).collect();
    builds.sort_by_cached_key(|build| {
        let used = fs::metadata(build.join(LAST_USE)).and_then(|file| file.modified());
        std::cmp::Reverse(used.unwrap_or(SystemTime::UNIX_EPOCH))
    });
    for build in builds.iter().skip(BUILDS_KEPT) {
        let _ = fs::remove_dir_all(build);
    }
}

/// Has CubeCL keep what it autotunes beside our kernels, unless the user has given it a folder. By
/// itself it would take one that depends on where the command is run.
pub(super) fn keep_tuning() {
    use burn_cubecl::cubecl::config::{CubeClRuntimeConfig, RuntimeConfig, cache::CacheConfig};
    if let Some(home) = home().filter(|_| cfg!(feature = "autotune")) {
        let mut config = CubeClRuntimeConfig::from_current_dir().override_from_env();
        if matches!(config.environment.path, CacheConfig::Target) {
            config.environment.path = CacheConfig::Directory(home.join("tuning"));
        }
        CubeClRuntimeConfig::try_set(config);
    }
}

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
    let _ = store::write(&path, source.as_bytes());
    Some(source)
}
