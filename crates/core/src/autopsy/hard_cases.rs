//! An autopsy's boards, read back for training.

use std::path::{Path, PathBuf};

use super::{Autopsy, DEATHS_FILE, FORMAT, SUMMARY_FILE};
use crate::{
    Result,
    dataset::{Corpus, Split},
    error::require,
    game::{Board, Rules},
    store,
};

/// The most that are read of one autopsy.
const MOST_BOARDS: usize = 1_000_000;

/// The file of boards of the autopsy at `path`, which is its folder or any file in that.
#[doc(hidden)]
pub fn deaths_file(path: &Path) -> PathBuf {
    (if path.is_file() { store::folder_of(path) } else { path }).join(DEATHS_FILE)
}

/// The boards of the autopsy at `path`, and a digest of them.
#[doc(hidden)]
pub fn hard_cases(path: &Path, rules: Rules) -> Result<(Vec<Board>, String)> {
    let deaths = deaths_file(path);
    let summary = deaths.with_file_name(SUMMARY_FILE);
    require!(
        summary.is_file() && deaths.is_file(),
        "--hard-cases needs the folder of a finished `minolab autopsy`, and {} is not one",
        path.display()
    );
    let made_for = store::read_json::<Autopsy>(&summary, FORMAT)?.result.rules;
    require!(
        made_for.height() <= rules.height(),
        "{0} is an autopsy on {1} rows, and its boards do not fit in {2}; use --height {1}",
        path.display(),
        made_for.height(),
        rules.height(),
    );
    let (height, overflow) = (Some(made_for.height()), Some(made_for.overflow()));
    let corpus = Corpus::open(std::slice::from_ref(&deaths), height, overflow)?;
    let boards = Split::ALL.map(|split| corpus.boards(split, MOST_BOARDS));
    let boards = boards.into_iter().collect::<Result<Vec<_>>>()?.concat();
    Ok((boards, store::file_checksum(&deaths)?[..16].into()))
}
