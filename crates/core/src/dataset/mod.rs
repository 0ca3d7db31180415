//! Labelled self-play: generating it, storing it as Parquet shards, and reading it back.

mod agreement;
mod batches;
mod column;
mod corpus;
mod description;
mod episodes;
mod example;
mod generate;
mod lists;
mod manifest;
mod opening;
mod origin;
mod overlap;
mod packed;
mod part;
mod reader;
mod shuffle;
mod splits;
mod subset;
mod survey;
mod synthetic;
mod users_files;
mod writer;

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use agreement::Agreement;
pub use batches::{Batch, Batches, Dataset};
#[doc(hidden)]
pub use description::Description;
pub use generate::{GenerateSettings, Generated, Roles, generate};
#[doc(hidden)]
pub use manifest::MANIFEST_FILE;
#[doc(hidden)]
pub use overlap::{Footprint, Overlap};
#[doc(hidden)]
pub use packed::{Labeller, Packed};
#[doc(hidden)]
pub use shuffle::Shuffler;
#[doc(hidden)]
pub use survey::survey;
#[doc(hidden)]
pub use synthetic::Synthetic;
pub(crate) use writer::put as put_column;
#[doc(hidden)]
pub use {corpus::Corpus, example::Example};

use crate::{
    agent::Scores,
    game::{Board, Piece, Placement},
    settings::display_as_flag,
};

/// The dataset in an autopsy's folder.
pub(crate) const DEATHS_FILE: &str = "deaths.parquet";

/// A part of a dataset. No game is in two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// For the gradient steps.
    Train,
    /// For early stopping and other choices.
    Validation,
    /// For reporting.
    Test,
}

display_as_flag!(Split);

impl Split {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
}

/// What a network is taught to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Labels {
    /// The softmax of the teacher's scores; hard labels where a file has no scores.
    Soft,
    /// The teacher's choice alone.
    Hard,
}

/// A position and the teacher's choice.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Row {
    board: Board,
    piece: Piece,
    action: Placement,
}

/// A temperature for soft labels: a fixed share of the median gap between the two best of `scores`,
/// so that labels are equally sharp whatever the scale of the scores.
fn temperature_of(scores: &[Scores]) -> f32 {
    const SHARE_OF_GAP: f32 = 0.3;
    let gap =
        |scores: &Scores| scores.ranked().first_chunk().map(|[best, second]| best.1 - second.1);
    let mut gaps: Vec<_> =
        scores.iter().filter_map(gap).filter(|gap| (1e-30..1e30).contains(gap)).collect();
    gaps.sort_by(f32::total_cmp);
    gaps.get(gaps.len() / 2).map_or(1.0, |median| SHARE_OF_GAP * median)
}

/// Rows of one file.
#[derive(Debug, Default, PartialEq)]
struct Table {
    rows: Vec<Row>,
    /// Each row's game. A game's rows are written together and in order.
    games: Vec<i64>,
    /// Each row's scores, or nothing if they are not stored.
    scores: Vec<Scores>,
}

impl Table {
    fn first(&self, rows: usize) -> Self {
        Self {
            rows: self.rows[..rows].into(),
            games: self.games.iter().take(rows).copied().collect(),
            scores: self.scores.iter().take(rows).copied().collect(),
        }
    }

    fn append(&mut self, other: &Self) {
        self.rows.extend(&other.rows);
        self.games.extend(&other.games);
        self.scores.extend(&other.scores);
    }
}
