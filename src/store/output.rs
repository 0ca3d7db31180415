//! Output folders: who may write one, and whether it holds the same run.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Format, Shard, create_folder, file::UNFINISHED, read_json, remove, write_json};
use crate::{Error, Result, error::failure};

const IDENTITY: Format = Format { name: "minolab-identity", version: 1 };
pub(crate) const IDENTITY_FILE: &str = "identity.json";
const LOCKS: &str = ".locks";

/// Where an operation writes.
#[derive(Clone, Debug)]
pub struct Destination {
    pub(crate) path: PathBuf,
    pub(crate) force: bool,
}

impl Destination {
    /// Writes to `path`. Earlier work there is resumed if it had the same settings, and is an error
    /// otherwise.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), force: false }
    }

    /// Whether to replace earlier work that had other settings.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

/// An advisory lock, which the system releases however the process ends.
pub(crate) struct Lock(File);

impl Lock {
    fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
        file.map(Self).map_err(Error::io("write", path))
    }

    /// Locks `path`, which stands for `output`, or fails at once.
    pub fn take(path: &Path, output: &Path, shared: bool) -> Result<Self> {
        let lock = Self::open(path)?;
        match if shared { lock.0.try_lock_shared() } else { lock.0.try_lock() } {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(failure!(
                "another process is writing {}; wait for it, or choose another --out",
                output.display()
            )),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path)(cause)),
        }
    }

    fn wait(path: &Path) -> Result<Self> {
        let lock = Self::open(path)?;
        lock.0.lock().map_err(Error::io("lock", path))?;
        Ok(lock)
    }
}

/// What a command wants of an output folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    command: String,
    /// All that changes the result.
    settings: Value,
    /// The entries that the command writes. `--force` removes these and nothing else.
    writes: Vec<String>,
    /// The files that the command reads, which `--force` must not remove.
    #[serde(skip)]
    reads: Vec<PathBuf>,
}

impl Claim {
    pub fn new(command: &str, settings: &impl Serialize, writes: &[&str]) -> Self {
        Self {
            command: command.into(),
            settings: super::to_json(settings),
            writes: writes.iter().map(|&name| name.into()).collect(),
            reads: Vec::new(),
        }
    }

    pub fn reading(self, reads: Vec<PathBuf>) -> Self {
        Self { reads, ..self }
    }

    /// The entries of `folder` that replacing `earlier` would remove. It fails if one of them is an
    /// input, or a folder that nothing shows to be ours.
    fn replaced(&self, folder: &Path, earlier: Option<&Self>) -> Result<Vec<PathBuf>> {
        let named = |claim: &Self, entry: &fs::DirEntry| {
            claim.writes.iter().any(|name| entry.file_name() == name.as_str())
        };
        let inputs: Vec<_> =
            self.reads.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut replaced = Vec::new();
        // Only direct entries are looked at, whatever a stored list names.
        for entry in entries(folder) {
            let (path, ours) =
                (entry.path(), earlier.is_some_and(|earlier| named(earlier, &entry)));
            if !ours && !named(self, &entry) {
                continue;
            }
            if path
                .canonicalize()
                .is_ok_and(|path| inputs.iter().any(|input| input.starts_with(&path)))
            {
                return Err(failure!(
                    "this command reads {}, so it cannot replace it; choose another --out",
                    path.display()
                ));
            }
            if !ours && entries(&path).next().is_some() {
                return Err(failure!(
                    "{} is in the way, and may not be minolab's; move it, or choose another --out",
                    path.display()
                ));
            }
            replaced.push(path);
        }
        Ok(replaced)
    }

    pub fn settings(&self) -> &Value {
        &self.settings
    }
}

/// An output folder that this process may write.
pub(crate) struct Output {
    path: PathBuf,
    _locks: Vec<Lock>,
}

impl Output {
    /// Locks the folder and makes sure that whatever it holds belongs to `claim`'s run.
    pub fn claim(destination: &Destination, claim: &Claim, shard: Shard) -> Result<Self> {
        let path = &destination.path;
        let identity = path.join(IDENTITY_FILE);
        let locks = path.join(LOCKS);
        create_folder(path)?;
        create_folder(&locks)?;
        let _turn = Lock::wait(&locks.join("turn"))?;

        let earlier = identity.exists().then(|| read_json::<Claim>(&identity, IDENTITY));
        let conflict = match &earlier {
            Some(Ok(earlier)) if earlier.command != claim.command => {
                Some(refusal(path, &format!("the output of `{}`", earlier.command)))
            }
            Some(Ok(earlier)) => check_identity(path, &earlier.settings, &claim.settings).err(),
            Some(Err(cause)) => Some(refusal(path, &format!("an unknown run ({cause})"))),
            None => (claim.writes.iter().find(|name| path.join(name).exists()))
                .map(|name| refusal(path, name)),
        };
        let fresh = earlier.is_none() || conflict.is_some();
        if let Some(refusal) = conflict {
            let replaced = claim.replaced(path, earlier.and_then(Result::ok).as_ref())?;
            if !destination.force {
                return Err(refusal);
            }
            let _alone = Lock::take(&locks.join("all"), path, false)?;
            replaced.iter().try_for_each(|path| remove(path))?;
        }

        let mut held = vec![Lock::take(&locks.join("all"), path, shard != Shard::WHOLE)?];
        if shard == Shard::WHOLE {
            sweep(path);
            claim.writes.iter().for_each(|name| sweep(&path.join(name)));
        } else {
            let name = format!("shard {shard} of {}", path.display());
            held.push(Lock::take(&locks.join(shard.lock_name()), Path::new(&name), false)?);
        }
        if fresh {
            write_json(&identity, IDENTITY, claim)?;
        }
        Ok(Self { path: path.clone(), _locks: held })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Waits until no other shard is merging results, and keeps them waiting meanwhile.
    pub fn turn(&self) -> Result<Lock> {
        Lock::wait(&self.path.join(LOCKS).join("turn"))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Removes what a killed writer left aside. Nothing reads those files, so failure is harmless.
fn sweep(folder: &Path) {
    for entry in entries(folder) {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn refusal(path: &Path, holds: &str) -> Error {
    failure!(
        "{} already holds {holds}; choose another --out, or add --force to replace it",
        path.display()
    )
}

/// Refuses to mix two runs in `path`, naming how their settings differ.
pub(crate) fn check_identity(path: &Path, earlier: &Value, now: &Value) -> Result<()> {
    let mut found = Vec::new();
    differences("", earlier, now, &mut found);
    if found.is_empty() {
        return Ok(());
    }
    found.truncate(5);
    Err(refusal(path, &format!("a run with other settings ({})", found.join("; "))))
}

fn differences(name: &str, earlier: &Value, now: &Value, found: &mut Vec<String>) {
    match (earlier, now) {
        (Value::Object(before), Value::Object(after)) => {
            for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
                let name = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
                differences(&name, &earlier[key], &now[key], found);
            }
        }
        _ if earlier != now => found.push(format!("{name} was {earlier}, now {now}")),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(destination: &Destination, seed: u64, shard: &str) -> Result<Output> {
        Output::claim(
            destination,
            &Claim::new("test", &json!({ "seed": seed }), &["result"]),
            shard.parse()?,
        )
    }

    #[test]
    fn force_replaces_our_files_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let destination = Destination::new(folder.path());
        let output = claim(&destination, 1, "0/1").unwrap();
        let (result, notes) = (output.join("result"), output.join("notes"));
        fs::write(&result, "ours").unwrap();
        fs::write(&notes, "theirs").unwrap();
        drop(output);

        let refusal = claim(&destination, 2, "0/1").err().unwrap().to_string();
        assert!(refusal.contains("seed was 1, now 2"), "{refusal}");
        assert!(result.exists());
        claim(&destination.force(true), 2, "0/1").unwrap();
        assert!(!result.exists() && notes.exists());
    }

    #[test]
    fn a_shard_has_one_writer() {
        let folder = tempfile::tempdir().unwrap();
        let destination = Destination::new(folder.path());
        let _first = claim(&destination, 1, "0/2").unwrap();
        let _second = claim(&destination, 1, "1/2").unwrap();
        for (seed, shard) in [(1, "0/2"), (1, "2/2"), (1, "0/1"), (2, "0/3")] {
            let refusal = claim(&destination.clone().force(true), seed, shard).err().unwrap();
            assert!(refusal.to_string().contains("another process"), "{refusal}");
        }
    }
}
