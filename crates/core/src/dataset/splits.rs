//! Which split a game is in, when no manifest says so.

use serde::{Deserialize, Serialize};

use crate::{game::Purpose, settings::display_as_flag};

/// Game numbers that `generate` sets aside for each file.
const GAMES_PER_FILE: i64 = 1_000_000;
/// More games than any of its files holds, and more files than any of its datasets has.
const LIMITS: (i64, i64) = (200_000, 300_000);

/// The number that `generate` gives the first game of a split's file. It spells the split, which
/// therefore follows the game's rows into any other file.
pub(super) fn first_game(split: Split, file: u64) -> i64 {
    (3 * file as i64 + split as i64) * GAMES_PER_FILE
}

/// Whether `generate` could have given a game this number.
pub(super) fn may_be_generated(game: i64) -> bool {
    game >= 0 && game % GAMES_PER_FILE < LIMITS.0 && game / GAMES_PER_FILE < LIMITS.1
}

/// Whether it is also beyond the small numbers that anyone would give their own games.
pub(super) fn looks_generated(game: i64) -> bool {
    may_be_generated(game) && game >= GAMES_PER_FILE
}

/// The two splits that a game's number may stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Readings {
    /// The one that it spells, or else the hashed one if `generate` would never give that number.
    generated: Split,
    /// 90%, 5% and 5%, by a hash.
    hashed: Split,
}

impl Readings {
    pub const COUNT: usize = 9;

    pub fn of(game: i64) -> Self {
        let hashed = match Purpose::Shuffle.seed(0, game as u64) % 20 {
            0 => Split::Validation,
            1 => Split::Test,
            _ => Split::Train,
        };
        let spelt =
            may_be_generated(game).then(|| Split::ALL[(game / GAMES_PER_FILE % 3) as usize]);
        Self { generated: spelt.unwrap_or(hashed), hashed }
    }

    pub fn index(self) -> usize {
        3 * self.generated as usize + self.hashed as usize
    }

    /// In the order of their indices.
    pub fn all() -> impl Iterator<Item = Self> {
        let with = |generated| Split::ALL.map(|hashed| Self { generated, hashed });
        Split::ALL.into_iter().flat_map(with)
    }
}

/// How the games of files with no manifest are split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SplitRule {
    ByHash,
    /// Each keeps the split that `generate` gave it. But training games, picked by their hash, stand
    /// in for the splits that are marked `lent`.
    AsGenerated {
        lent: [bool; 3],
    },
}

impl SplitRule {
    pub fn split(self, Readings { generated, hashed }: Readings) -> Split {
        match self {
            Self::AsGenerated { lent } if generated != Split::Train || !lent[hashed as usize] => {
                generated
            }
            _ => hashed,
        }
    }
}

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
