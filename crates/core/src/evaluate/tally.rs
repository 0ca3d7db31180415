//! Counts of moves, lines and deaths.

use std::{iter::Sum, ops::AddAssign};

use serde::{Deserialize, Serialize};

use crate::env::Game;

/// What happened in a game, a set of games or a replica, where lines and deaths are weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub lines: f64,
    pub deaths: f64,
    pub moves: u64,
    pub candidates: u64,
}

impl Tally {
    pub(super) fn of(game: &Game) -> Self {
        let (lines, deaths) = (game.lines() as f64, f64::from(game.is_over()));
        Self { lines, deaths, moves: game.moves(), candidates: game.candidates }
    }

    /// Lines a death, for ranking. With no death yet, it supposes half of one.
    pub fn fitness(&self) -> f64 {
        self.lines / if self.deaths > 0.0 { self.deaths } else { 0.5 }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.deaths += other.deaths;
        self.moves += other.moves;
        self.candidates += other.candidates;
    }
}

impl<'a> Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|&tally| total += tally);
        total
    }
}
