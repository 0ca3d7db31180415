//! One process's share of a job.

use std::{fmt, ops::Range, str::FromStr};

use crate::{Error, Result, error::usage};

/// Part `I/N` of a job's numbered pieces. `N/N` is `0/N`, so parts may count from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole job.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Whether the piece with this number is its to do.
    pub fn owns(self, piece: usize) -> bool {
        piece % self.count == self.index
    }

    /// Its share of `pieces`, which are numbered in order.
    pub(crate) fn owned<T>(self, pieces: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        pieces.skip(self.index).step_by(self.count)
    }

    /// Part `index` of `count`, which may count from 0 or from 1.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        match count > 0 && index <= count {
            true => Ok(Self { index: index % count, count }),
            false => Err(misspelt()),
        }
    }

    /// Its run of `total` items, when they are cut into equal runs.
    pub(crate) fn share_of(self, total: u64) -> Range<u64> {
        let edge = |index: usize| (u128::from(total) * index as u128 / self.count as u128) as u64;
        edge(self.index)..edge(self.index + 1)
    }

    pub(super) fn lock_name(self) -> String {
        format!("{}-of-{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        numbers.map_or(Err(misspelt()), |(index, count)| Self::new(index, count))
    }
}

fn misspelt() -> Error {
    usage!("a shard is I/N, such as 0/4, with I from 0 to N − 1 (or from 1 to N)")
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
