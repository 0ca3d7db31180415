//! Which of a sweep's networks is best, and which others are shown to be weaker.

use super::rows::Row;
use crate::evaluate::{Ratio, SeedComparisons, ratio};

/// What a sweep shows of one network against a stronger-looking one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Weaker,
    NotSignificant,
    /// One of them has one seed, which says nothing of how much training varies.
    OneSeed,
}

pub(super) struct Ranking {
    comparisons: SeedComparisons,
}

impl Ranking {
    pub fn of(rows: &[Row]) -> Self {
        let seeds = |row: &Row| row.seeds.iter().map(|seed| seed.alone.estimate()).collect();
        Self { comparisons: SeedComparisons::new(&rows.iter().map(seeds).collect::<Vec<_>>()) }
    }

    /// `row`'s mean over `other`'s, if both have one above 0.
    pub fn ratio(&self, row: &Row, other: &Row) -> Option<Ratio> {
        self.comparisons.ratio(row.number, other.number).or_else(|| {
            let mut of_games = ratio(row.alone.estimate(), other.alone.estimate())?;
            of_games.significant = false;
            Some(of_games)
        })
    }

    /// Where a mean is 0 or only a bound is known, the two intervals must not meet.
    pub fn verdict(&self, row: &Row, best: &Row) -> Verdict {
        let apart = row.alone.estimate().high.is_some_and(|high| high < best.alone.estimate().low);
        match self.ratio(row, best).map_or(apart, |ratio| ratio.significant) {
            _ if row.alone.one_seed || best.alone.one_seed => Verdict::OneSeed,
            true => Verdict::Weaker,
            false => Verdict::NotSignificant,
        }
    }
}

/// The strongest of `rows`. `None` if that cannot be told, because one that has only a lower bound may
/// be anywhere above it.
pub(super) fn strongest<'a>(rows: &[&'a Row]) -> Option<&'a Row> {
    let best = *rows.iter().max_by(|a, b| a.alone.rank().total_cmp(&b.alone.rank()))?;
    let mut others = rows.iter().filter(|row| row.number != best.number);
    let is_below = |row: &&Row| match best.alone.mean_lines {
        Some(_) => row.alone.mean_lines.is_some(),
        None => row.alone.estimate().high.is_some_and(|high| high < best.alone.estimate().low),
    };
    others.all(is_below).then_some(best)
}
