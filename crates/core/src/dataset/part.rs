//! The unit in which a dataset's rows are loaded.

use std::{ops::Range, path::PathBuf};

use super::{Split, reader::WHOLE_FILE};

/// The rows of one split in a file, or in a run of a file's rows.
#[derive(Clone)]
pub(super) struct Part {
    pub path: PathBuf,
    pub split: Split,
    pub rows: u64,
    pub origin: usize,
    pub sha256: String,
    /// For a user's file: the run's first [`BLOCK`], and the split's rows in each of its blocks.
    /// Our own files are small, hold one split, and are loaded whole.
    pub blocks: Option<(usize, Vec<u16>)>,
    /// Whether more rows may follow its own, which are left out.
    pub cut_short: bool,
}

impl Part {
    /// The numbers of the file's rows among which its own lie.
    pub fn span(&self) -> Range<usize> {
        let span =
            |(first, counts): &(usize, Vec<_>)| first * BLOCK..(first + counts.len()) * BLOCK;
        self.blocks.as_ref().map_or(WHOLE_FILE, span)
    }

    /// Its first `rows` rows, or all if it has no more.
    pub fn first(&self, rows: u64) -> Self {
        let cut_short = self.cut_short || rows < self.rows;
        let mut part = Self { rows: rows.min(self.rows), cut_short, ..self.clone() };
        if let Some((_, counts)) = &mut part.blocks {
            let mut left = rows;
            counts.retain_mut(|count| {
                let needed = left > 0;
                *count = left.min((*count).into()) as u16;
                left -= u64::from(*count);
                needed
            });
        }
        part
    }

    /// The same rows, in runs of at most `most` or of one block. The first begins where it does.
    pub fn runs(&self, most: u64) -> Vec<Self> {
        let Some((first, counts)) = &self.blocks else { return vec![self.clone()] };
        let mut runs = vec![(*first, Vec::new(), 0)];
        for (block, &count) in (*first..).zip(counts) {
            match runs.last_mut() {
                Some((_, own, rows))
                    if *rows == 0 || count == 0 || *rows + u64::from(count) <= most =>
                {
                    own.push(count);
                    *rows += u64::from(count);
                }
                _ => runs.push((block, vec![count], count.into())),
            }
        }
        let run = |(first, counts, rows)| Self {
            path: self.path.clone(),
            sha256: self.sha256.clone(),
            rows,
            blocks: Some((first, counts)),
            ..*self
        };
        runs.into_iter().map(run).collect()
    }
}

/// A file can be cut into runs of rows at any multiple of this many.
pub(super) const BLOCK: usize = 1024;
