//! Parquet files with no manifest: finding them, and learning what they hold.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    MANIFEST_FILE, Split,
    labels::temperature_of,
    part::{BLOCK, Part},
    reader::{Reader, Scoring, WHOLE_FILE},
    splits::{self, Readings, SplitRule},
};
use crate::{
    Error, Result,
    agent::Scores,
    error::require,
    game::Rules,
    paths::Shown,
    store::{self, FileKind},
};

/// The most folders between `--data` and a file. It ends loops of links.
const MAX_DEPTH: usize = 16;

/// The most rows of a user's validation or test split in one part, as in our own files.
const HELD_OUT_ROWS: u64 = 100_000;

/// The rows whose scores set the temperature of soft labels.
const SCORED_ROWS: usize = 4096;

/// What one pass over a file finds, once every row has passed its checks.
#[derive(Default)]
pub(super) struct Scan {
    pub path: PathBuf,
    sha256: String,
    /// For each [`BLOCK`] of the file, its rows with each of the [`Readings`].
    blocks: Vec<[u16; Readings::COUNT]>,
    /// The number of rows whose board no game reaches.
    pub unreachable: u64,
    /// The rows of games that `generate` could have numbered, and of those that look as if it did.
    pub numbered: (u64, u64),
    /// That of its first scores, if it has any.
    pub temperature: Option<f32>,
    /// The number of rows with no scores that make their action best, if the file has scores at all.
    pub unscored: u64,
}

impl Scan {
    pub fn of(path: &Path, rules: Rules) -> Result<Self> {
        let mut scan = Self { path: path.into(), ..Self::default() };
        let (mut number, mut scored) = (0, Vec::new());
        Reader { path, rules, scores: Scoring::IfThere }.stream(WHOLE_FILE, |batch| {
            for (row, &game) in batch.rows.iter().zip(&batch.games) {
                if number % BLOCK == 0 {
                    scan.blocks.push([0; Readings::COUNT]);
                }
                scan.blocks[number / BLOCK][Readings::of(game).index()] += 1;
                scan.unreachable += u64::from(row.board.covered_empty_row().is_some());
                scan.numbered.0 += u64::from(splits::may_be_generated(game));
                scan.numbered.1 += u64::from(splits::looks_generated(game));
                number += 1;
            }
            let unscored = batch.scores.iter().filter(|&scores| scores == Scores::NONE).count();
            scan.unscored += unscored as u64;
            let usable = batch.scores.iter().filter(|&scores| scores != Scores::NONE);
            scored.extend(usable.take(SCORED_ROWS - scored.len()));
        })?;
        let temperature = (!scored.is_empty()).then(|| temperature_of(&scored));
        Ok(Self { sha256: store::file_checksum(path)?, temperature, ..scan })
    }

    pub fn rows(&self) -> u64 {
        self.blocks.as_flattened().iter().copied().map(u64::from).sum()
    }

    /// For each block, its rows whose readings are `wanted`.
    fn counts(&self, wanted: impl Fn(Readings) -> bool) -> Vec<u16> {
        let chosen: Vec<_> = Readings::all().filter(|&own| wanted(own)).collect();
        let count =
            |block: &[u16; Readings::COUNT]| chosen.iter().map(|own| block[own.index()]).sum();
        self.blocks.iter().map(count).collect()
    }

    /// Whether `rule` puts any of its games elsewhere than their hash would.
    pub fn departs_from_hash(&self, rule: SplitRule) -> bool {
        let moved = self.counts(|own| rule.split(own) != SplitRule::ByHash.split(own));
        moved.iter().any(|&rows| rows > 0)
    }

    /// Its parts under `rule`, as those of dataset number `origin`.
    pub fn parts(&self, rule: SplitRule, origin: usize) -> impl Iterator<Item = Part> {
        let runs = move |split| {
            let counts = self.counts(|own| rule.split(own) == split);
            let part = Part {
                path: self.path.clone(),
                split,
                rows: counts.iter().copied().map(u64::from).sum(),
                origin,
                sha256: self.sha256.clone(),
                blocks: Some((0, counts)),
                cut_short: false,
            };
            part.runs(if split == Split::Train { u64::MAX } else { HELD_OUT_ROWS })
        };
        Split::ALL.into_iter().flat_map(runs).filter(|part| part.rows > 0)
    }
}

/// The files below a folder, sorted. As in pyarrow, names that begin with `.` or `_` do not count.
#[derive(Default)]
pub(super) struct Listing {
    pub parquet: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
}

impl Listing {
    /// The listing of a folder, or of a lone file, which is then taken to be Parquet.
    pub fn of(path: &Path) -> Result<Self> {
        let mut listing = Self::default();
        match path.is_dir() {
            true => listing.add(path, 0)?,
            false => listing.parquet.push(path.into()),
        }
        listing.parquet.sort();
        listing.others.sort();
        Ok(listing)
    }

    fn add(&mut self, folder: &Path, depth: usize) -> Result<()> {
        require!(
            !folder.join(MANIFEST_FILE).exists(),
            "{} is a dataset of its own; give it its own --data",
            folder.shown()
        );
        require!(
            depth <= MAX_DEPTH,
            "{} is more than {MAX_DEPTH} folders deep; look for a link that leads in a circle",
            folder.shown()
        );
        for entry in fs::read_dir(folder).map_err(Error::io("list", folder))? {
            let entry = entry.map_err(Error::io("list", folder))?;
            let path = entry.path();
            if entry.file_name().to_string_lossy().starts_with(['.', '_']) {
                continue;
            } else if path.is_dir() {
                self.add(&path, depth + 1)?;
            } else if FileKind::of(&path) == FileKind::Parquet {
                self.parquet.push(path);
            } else {
                self.others.push(path);
            }
        }
        Ok(())
    }
}
