//! An autopsy's boards, read back for training.

use std::path::{Path, PathBuf};

use crate::{
    Result,
    dataset::{Corpus, DEATHS_FILE, Split},
    error::require,
    game::{Board, RuleChoices, Rules},
    paths::Shown,
    store,
};

/// The most boards that are read of one split of an autopsy.
const MOST_BOARDS: usize = 1_000_000;

/// An autopsy's boards.
pub(crate) struct HardCases {
    pub rules: Rules,
    pub boards: Vec<Board>,
    pub file: PathBuf,
    /// A short digest of that file.
    pub fingerprint: String,
}

impl HardCases {
    /// `path` is the autopsy's folder, or any file in that.
    pub fn read(path: &Path) -> Result<Self> {
        let file = (if path.is_file() { store::folder_of(path) } else { path }).join(DEATHS_FILE);
        require!(
            file.is_file() && file.with_file_name(store::IDENTITY_FILE).is_file(),
            "--hard-cases needs the folder of a finished `minolab autopsy`, and {} is not one",
            path.shown()
        );
        let corpus = Corpus::open(std::slice::from_ref(&file), RuleChoices::default())?;
        let boards = Split::ALL.map(|split| corpus.boards(split, MOST_BOARDS));
        let boards = boards.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let fingerprint = store::file_checksum(&file)?[..16].into();
        Ok(Self { rules: corpus.rules, boards, file, fingerprint })
    }
}
