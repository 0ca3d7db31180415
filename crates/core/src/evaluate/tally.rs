//! Counts of moves, lines and deaths.

use std::{iter::Sum, ops::AddAssign};

use serde::{Deserialize, Serialize};

use crate::{env::Game, game::Rules};

/// What happened in a game, a set of games or a replica, where lines and deaths are weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub lines: f64,
    pub deaths: f64,
    pub moves: u64,
    pub candidates: u64,
    /// Singles, doubles, triples and tetrises.
    #[serde(skip)]
    pub clears: [u64; 4],
    /// In games for points: those, and the pieces that the games were allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub points: Option<(u64, u64)>,
}

impl Tally {
    pub(super) fn of(rules: Rules, game: &Game) -> Self {
        let (lines, deaths) = (game.lines() as f64, f64::from(game.is_over()));
        let points =
            rules.scoring().map(|scoring| (scoring.total(game.clears()), scoring.pieces()));
        let (moves, clears) = (game.moves(), game.clears());
        Self { lines, deaths, moves, candidates: game.candidates, clears, points }
    }

    /// Points a piece or else lines a death, for ranking. With no death yet, it supposes half of one.
    pub fn fitness(&self) -> f64 {
        match self.points {
            Some((points, pieces)) => points as f64 / pieces as f64,
            None => self.lines / if self.deaths > 0.0 { self.deaths } else { 0.5 },
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.deaths += other.deaths;
        self.moves += other.moves;
        self.candidates += other.candidates;
        self.clears = std::array::from_fn(|size| self.clears[size] + other.clears[size]);
        self.points =
            self.points.into_iter().chain(other.points).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    }
}

impl<'a> Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|&tally| total += tally);
        total
    }
}
