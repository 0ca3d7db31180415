//! Parquet files with no manifest: finding them, and splitting their rows by game.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    MANIFEST_FILE, Split,
    reader::{Reader, WHOLE_FILE},
};
use crate::{
    Error, Result,
    error::require,
    game::{Purpose, Rules},
    store::{self, FileKind},
};

/// A file can be cut into runs of rows at any multiple of this many.
pub(super) const BLOCK: usize = 1024;
/// The most folders between `--data` and a file. It ends loops of links.
const MAX_DEPTH: usize = 16;

/// The split of a game: 90%, 5% and 5%, by a hash of its number.
pub(super) fn split_of(game: i64) -> Split {
    match Purpose::Shuffle.seed(0, game as u64) % 20 {
        0 => Split::Validation,
        1 => Split::Test,
        _ => Split::Train,
    }
}

/// What one pass over a file finds, once every row has passed its checks.
pub(super) struct Scan {
    pub sha256: String,
    /// For each split, its rows in each [`BLOCK`] of the file.
    pub blocks: [Vec<u16>; 3],
    /// The number of rows whose board no game reaches.
    pub unreachable: u64,
}

impl Scan {
    pub fn of(path: &Path, rules: Rules) -> Result<Self> {
        let (mut blocks, mut unreachable, mut number) = (<[Vec<u16>; 3]>::default(), 0, 0);
        Reader { path, rules, with_scores: false }.stream(WHOLE_FILE, |batch| {
            for (row, &game) in batch.rows.iter().zip(&batch.games) {
                if number % BLOCK == 0 {
                    blocks.iter_mut().for_each(|counts| counts.push(0));
                }
                blocks[split_of(game) as usize][number / BLOCK] += 1;
                unreachable += u64::from(row.board.covered_empty_row().is_some());
                number += 1;
            }
        })?;
        Ok(Self { sha256: store::file_checksum(path)?, blocks, unreachable })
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
        // Splitting its rows again would train on its test games.
        require!(
            !folder.join(MANIFEST_FILE).exists(),
            "{} is a dataset of its own; give it its own --data",
            folder.display()
        );
        require!(
            depth <= MAX_DEPTH,
            "{} is more than {MAX_DEPTH} folders deep; look for a link that leads in a circle",
            folder.display()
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
