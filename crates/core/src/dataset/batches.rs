//! Reading a dataset a batch at a time, for other programs' training.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Corpus, Labels, Shuffler, Split, Table};
use crate::{
    Result,
    game::{ACTIONS, Overflow, Placement, Position, Rules},
    settings::within,
};

/// The bytes of rows that are shuffled together, unless the caller says otherwise.
const MEMORY_LIMIT: u64 = 1_000_000_000;

/// A folder from [`generate`](super::generate), a Parquet file, or a folder of them.
#[derive(Clone)]
pub struct Dataset(Arc<Corpus>);

/// One pass over a split.
pub struct Batches {
    shuffler: Shuffler<Arc<Corpus>>,
    corpus: Arc<Corpus>,
    split: Split,
    seed: Option<u64>,
    size: u64,
    next: u64,
    end: u64,
}

/// Positions, and the teacher's choices.
pub struct Batch {
    corpus: Arc<Corpus>,
    table: Table,
    positions: Vec<Position>,
}

impl Dataset {
    /// Opens it and checks its files. Files with no manifest are taken to be for the default rules.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, None, None)
    }

    /// [`Self::open`], with the rules' height or overflow given.
    pub fn open_with(
        path: impl AsRef<Path>,
        height: Option<u32>,
        overflow: Option<Overflow>,
    ) -> Result<Self> {
        let corpus = Corpus::open(&[PathBuf::from(path.as_ref())], height, overflow)?;
        corpus.verify().map(|()| Self(Arc::new(corpus)))
    }

    /// The rules of a network trained on it.
    pub fn rules(&self) -> Rules {
        self.0.rules
    }

    /// What looks like a mistake in it, such as a file that its manifest does not list.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The rows in `split`.
    pub fn rows(&self, split: Split) -> u64 {
        self.0.rows(split)
    }

    /// Every row of `split`, in order or shuffled by `seed`. Only the last batch may be short.
    pub fn batches(&self, split: Split, size: usize, seed: Option<u64>) -> Result<Batches> {
        within("the batch size", size, 1..=1 << 24)?;
        self.0.need(split)?;
        let (corpus, end) = (self.0.clone(), self.rows(split));
        let shuffler = Shuffler::over(corpus.clone(), split, seed, MEMORY_LIMIT);
        Ok(Batches { shuffler, corpus, split, seed, size: size as u64, next: 0, end })
    }
}

impl Batches {
    /// Starts again, and holds at most `bytes` of rows, or one file, in place of 1 GB. Larger data is
    /// shuffled in windows of that size.
    pub fn within(self, bytes: u64) -> Self {
        let shuffler = Shuffler::over(self.corpus.clone(), self.split, self.seed, bytes);
        Self { shuffler, next: 0, ..self }
    }

    fn next_rows(&self) -> std::ops::Range<u64> {
        self.next..self.end.min(self.next + self.size)
    }

    /// Whether the next batch may take long.
    #[doc(hidden)]
    pub fn reads_files_next(&self) -> bool {
        self.next < self.end && !self.shuffler.holds(self.next_rows())
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = Some(self.next_rows()).filter(|rows| !rows.is_empty())?;
        let mut table = Table::default();
        let read = self.shuffler.visit(0, rows.clone(), |picks| {
            table.rows.extend(picks.iter().map(|&(_, own, index)| own.rows[index]));
            table.scores.extend(picks.iter().filter_map(|&(_, own, index)| own.scores.get(index)));
        });
        self.next = if read.is_ok() { rows.end } else { self.end };
        let positions = table.rows.iter().map(|row| Position::new(row.board, row.piece)).collect();
        Some(read.map(|()| Batch { corpus: self.corpus.clone(), table, positions }))
    }
}

impl Batch {
    /// Each row's board and piece.
    pub fn positions(&self) -> &[Position] {
        &self.positions
    }

    /// The teacher's choices.
    pub fn actions(&self) -> impl Iterator<Item = Placement> {
        self.table.rows.iter().map(|row| row.action)
    }

    /// The rules that the teacher played under.
    pub fn rules(&self) -> Rules {
        self.corpus.origins[0].rules
    }

    /// For each row, the probability that training teaches for each action.
    pub fn targets(&self, labels: Labels) -> Vec<[f32; ACTIONS]> {
        let picks: Vec<_> =
            (0..self.positions.len()).map(|index| (0, &self.table, index)).collect();
        self.corpus.examples(&picks).iter().map(|example| example.target(labels)).collect()
    }
}
