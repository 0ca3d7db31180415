//! What a player is to maximise: the lines before it loses, or the points from a number of pieces.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    error::{require, usage},
    settings::{display_as_flag, within},
    text::whole,
};

/// What is maximised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Objective {
    /// The lines cleared before the game is lost.
    #[default]
    Lines,
    /// The points scored in a game of a fixed number of pieces.
    Points,
}

display_as_flag!(Objective);

impl Objective {
    /// What an agent does with its [unit](Self::unit).
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Lines => "clears",
            Self::Points => "scores",
        }
    }

    /// What an agent's strength is counted in.
    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Points => "points a piece",
        }
    }

    /// The least share of another agent's strength that counts as nearly as strong. Lines range over
    /// powers of ten, while points have a ceiling.
    pub(crate) fn nearly_as_strong(self) -> f64 {
        match self {
            Self::Lines => 0.8,
            Self::Points => 0.95,
        }
    }

    /// The columns that hold a strength in a CSV file.
    pub(crate) fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Lines => &["mean_lines", "ci95_low", "ci95_high", "at_least"],
            Self::Points => &[
                "points_per_piece",
                "points_ci95_low",
                "points_ci95_high",
                "lost_share",
                "lost_ci95_low",
                "lost_ci95_high",
            ],
        }
    }
}

/// The points for clearing 1, 2, 3 and 4 lines at once. As text it is `40,100,300,1200`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PointsTable(pub [u32; 4]);

impl Default for PointsTable {
    fn default() -> Self {
        Self([40, 100, 300, 1200])
    }
}

impl FromStr for PointsTable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = text.trim().trim_matches(['[', ']', '(', ')']).split([',', ' ']);
        let numbers: Result<Vec<u32>, _> =
            words.filter(|word| !word.is_empty()).map(str::parse).collect();
        numbers.ok().and_then(|numbers| numbers.try_into().ok()).map(Self).ok_or_else(|| {
            usage!("give four whole numbers, the points for 1, 2, 3 and 4 lines, such as 40,100,300,1200")
        })
    }
}

impl fmt::Display for PointsTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|points| points.to_string()).join(","))
    }
}

/// How a game for points is scored. It ends after its pieces, or when it is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scoring {
    table: PointsTable,
    pieces: u32,
}

impl Default for Scoring {
    fn default() -> Self {
        Self { table: PointsTable::default(), pieces: 1000 }
    }
}

impl Scoring {
    /// Games of 10 to a million `pieces`.
    pub fn new(table: PointsTable, pieces: u64) -> Result<Self> {
        within("--pieces", pieces, 10..=1_000_000)?;
        for points in table.0 {
            within("each of --points", points, 0..=1_000_000)?;
        }
        require!(table.0 != [0; 4], "--points gives nothing for any clear, so all play is equal");
        Ok(Self { table, pieces: pieces as u32 })
    }

    /// The points for each size of clear.
    pub fn table(self) -> PointsTable {
        self.table
    }

    /// The pieces in a game that is not lost.
    #[inline(always)]
    pub fn pieces(self) -> u64 {
        self.pieces.into()
    }

    /// The points for clearing `lines` at once.
    #[inline(always)]
    pub fn points(self, lines: u32) -> u32 {
        self.table.0.get(lines.wrapping_sub(1) as usize).copied().unwrap_or(0)
    }

    /// The points for so many singles, doubles, triples and tetrises.
    pub fn total(self, clears: [u64; 4]) -> u64 {
        clears.into_iter().zip(self.table.0).map(|(count, points)| count * u64::from(points)).sum()
    }

    /// The most points a piece that can be scored: ten pieces make four lines.
    #[inline]
    pub fn best_rate(self) -> f64 {
        (1..=4).map(|lines| f64::from(self.points(lines)) / f64::from(lines)).fold(0.0, f64::max)
            * 0.4
    }

    /// The points for 0 to 4 lines as a network counts them, where ten pieces score at most 1.
    #[inline]
    pub(crate) fn rewards(self) -> [f32; 5] {
        let unit = 10.0 * self.best_rate();
        std::array::from_fn(|lines| (f64::from(self.points(lines as u32)) / unit) as f32)
    }
}

impl fmt::Display for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "points {} over {} pieces", self.table, whole(self.pieces()))
    }
}
