//! What a run records in its folder before it writes: its settings, and the files that will be its own.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Format, LOCKS, migrations, pattern, read_json, write_json};
use crate::{Result, error::failure, paths::Shown};

const FORMAT: Format = Format { name: "minolab-identity", version: 1 };
pub(crate) const IDENTITY_FILE: &str = "identity.json";
/// How deep runs lie inside runs, with room to spare. It ends loops of links.
const MAX_NESTING: usize = 4;

/// What a command wants of an output folder. It is stored there as `identity.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Claim {
    pub(super) command: String,
    /// All that changes the result.
    settings: Value,
    /// The files and folders that the command writes directly in the output folder.
    writes: Vec<String>,
    /// The files that it writes inside those folders, as [`pattern`]s.
    writes_inside: Vec<String>,
    /// The defaults that the run was begun with, where they differ from today's.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(super) defaults: Value,
    /// JSON pointers to those of its settings that were not recorded as they are today.
    #[serde(default, skip_serializing)]
    unrecorded: Vec<String>,
    /// The files that the command reads, which `--force` must not remove.
    #[serde(skip)]
    reads: Vec<PathBuf>,
    /// Whether it adds to the run that is there, whatever that run's settings.
    #[serde(skip)]
    pub(super) grows: bool,
}

impl Claim {
    pub fn new(command: &str, settings: &impl Serialize, writes: &[&str]) -> Self {
        let writes = writes.iter().map(|&name| name.into()).collect();
        let settings = super::to_json(settings);
        Self { command: command.into(), settings, writes, ..Self::default() }
    }

    /// Lists what it writes inside its folders. A folder that is listed here or in [`Self::new`]
    /// stands for no files, unless it holds a run with a claim of its own.
    pub fn writing_inside(self, files: impl IntoIterator<Item = String>) -> Self {
        Self { writes_inside: files.into_iter().collect(), ..self }
    }

    pub fn reading(self, reads: Vec<PathBuf>) -> Self {
        Self { reads, ..self }
    }

    /// Keeps the earlier run's files, which become its own.
    pub fn growing(self, grows: bool) -> Self {
        Self { grows, ..self }
    }

    pub(super) fn grown_from(self, earlier: &Self) -> Self {
        if !self.grows || self.command != earlier.command {
            return self;
        }
        let both = self.writes_inside.iter().chain(&earlier.writes_inside);
        let both: BTreeSet<_> = both.cloned().collect();
        Self { defaults: earlier.defaults.clone(), ..self }.writing_inside(both)
    }

    /// Whether the two would be stored alike.
    pub(super) fn is_stored_as(&self, other: &Self) -> bool {
        (&self.settings, &self.writes, &self.writes_inside)
            == (&other.settings, &other.writes, &other.writes_inside)
    }

    pub fn settings(&self) -> &Value {
        &self.settings
    }

    /// Its settings, to be compared with those of `now`.
    pub(super) fn settings_beside(&self, now: &Value) -> Value {
        let mut settings = self.settings.clone();
        for pointer in &self.unrecorded {
            if let Some((own, other)) = settings.pointer_mut(pointer).zip(now.pointer(pointer)) {
                *own = other.clone();
            }
        }
        settings
    }

    /// The claim that `folder` holds, if any.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(IDENTITY_FILE);
        let mut claim: Option<Self> =
            path.exists().then(|| read_json(&path, FORMAT)).transpose()?;
        if let Some(claim) = claim.as_mut().filter(|claim| claim.command == "autopsy") {
            claim.defaults = migrations::defaults_of_autopsy(folder);
        }
        Ok(claim)
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        write_json(&folder.join(IDENTITY_FILE), FORMAT, self)
    }

    /// The files and folders that it names and that exist in `folder`.
    fn found(&self, folder: &Path) -> Vec<PathBuf> {
        let names = self.writes.iter().chain(&self.writes_inside);
        names.flat_map(|name| pattern::find(folder, name)).collect()
    }

    /// Its files that exist in `folder`, and all those of the runs inside it. Such a run's claim
    /// comes after its files, so that removing them in order can be stopped and taken up again.
    fn files(&self, folder: &Path, nesting: usize) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for path in self.found(folder) {
            if !path.is_dir() {
                files.push(path);
            } else if nesting < MAX_NESTING
                && let Ok(Some(inner)) = Self::read(&path)
            {
                files.extend(inner.files(&path, nesting + 1));
                files.extend(pattern::find(&path.join(LOCKS), "*"));
                files.push(path.join(IDENTITY_FILE));
            }
        }
        files
    }

    /// The folders, `folder` among them, in which it may have begun to write a file.
    pub(super) fn folders(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let parents = self.writes_inside.iter().filter_map(|name| Some(name.rsplit_once('/')?.0));
        let names: BTreeSet<_> = self.writes.iter().map(String::as_str).chain(parents).collect();
        let found = names.into_iter().flat_map(|name| pattern::find(folder, name));
        found.filter(|path| path.is_dir()).chain([folder.into()]).collect()
    }

    /// The files to remove so that this run can take the place of `earlier` in `folder`. It fails
    /// if one of them is an input, or if this run would write over a file that is not among them.
    pub(super) fn displaced(&self, folder: &Path, earlier: Option<&Self>) -> Result<Vec<PathBuf>> {
        let old = earlier.map_or(Vec::new(), |earlier| earlier.files(folder, 0));
        let inputs: BTreeSet<_> = self.reads.iter().flat_map(|path| path.canonicalize()).collect();
        let is_input =
            |path: &&PathBuf| path.canonicalize().is_ok_and(|path| inputs.contains(&path));
        if let Some(input) = old.iter().find(is_input) {
            return Err(failure!(
                "this command reads {}, so it cannot replace it; choose another --out",
                input.shown()
            ));
        }
        self.check_files(folder, &old).map(|()| old)
    }

    /// Fails if this run, in adding to `earlier`, would write over a file that is not that run's.
    pub(super) fn check_growth(&self, folder: &Path, earlier: &Self) -> Result<()> {
        self.check_files(folder, &earlier.files(folder, 0))?;
        self.check_folders(folder, Some(earlier))
    }

    fn check_files(&self, folder: &Path, ours: &[PathBuf]) -> Result<()> {
        let ours: BTreeSet<_> = ours.iter().collect();
        let theirs = self.files(folder, 0).into_iter().find(|path| !ours.contains(path));
        theirs.map_or(Ok(()), |path| Err(in_the_way(folder, &path)))
    }

    /// Fails if it would write into a folder that is in use, and that `earlier` did not make.
    pub(super) fn check_folders(&self, folder: &Path, earlier: Option<&Self>) -> Result<()> {
        let mut new = (self.writes.iter())
            .filter(|name| earlier.is_none_or(|earlier| !earlier.writes.contains(name)))
            .map(|name| folder.join(name));
        new.find(|path| !pattern::find(path, "*").is_empty())
            .map_or(Ok(()), |path| Err(in_the_way(folder, &path)))
    }
}

/// What `folder` holds, in words that say where to look, if a command other than `generate` wrote it.
pub fn contents(folder: &Path) -> Option<&'static str> {
    Some(match Claim::read(folder).ok()??.command.as_str() {
        "compare" => "a sweep, whose results are in report.html and whose models are under cells/",
        "run" => "a pipeline, whose parts are heuristic.json, data/, network/ and champion/",
        "eval" => "measurements, whose results are in results.json",
        "autopsy" => "an autopsy, whose results are in report.html",
        "train" | "improve" => "a training run",
        _ => return None,
    })
}

fn in_the_way(folder: &Path, path: &Path) -> crate::Error {
    failure!(
        "{} already holds {}, which may not be minolab's; move it, or choose another --out",
        folder.shown(),
        path.strip_prefix(folder).unwrap_or(path).display()
    )
}
