//! A result in the unit of its objective. Reports take their figures and words from here, so they
//! need not ask which objective it is.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Estimate, interval::share_of_games};
use crate::{
    game::Rules,
    text::{figure, percent, percent_within},
};

/// An agent's strength in games for points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Points {
    /// Its points over the pieces that its games were allowed, so a lost game forfeits the rest.
    pub points_per_piece: f64,
    /// The 95% interval of that.
    pub points_ci95: (f64, f64),
    /// The share of games that it lost before their last piece.
    pub lost_share: f64,
    /// The 95% interval of that. `None` if it was stored without one.
    pub lost_ci95: Option<(f64, f64)>,
}

impl Points {
    /// `lost` is the share that each of a network's seeds lost, and `games` their games in all.
    pub(crate) fn new(estimate: Estimate, lost: &[f64], games: u64) -> Self {
        let (mean, (lost_share, ends)) = (estimate.rank(), share_of_games(lost, games));
        let points_ci95 = (estimate.low, estimate.high.unwrap_or(mean));
        Self { points_per_piece: mean, points_ci95, lost_share, lost_ci95: Some(ends) }
    }

    pub(super) fn estimate(self) -> Estimate {
        Estimate::new(Some(self.points_per_piece), (self.points_ci95.0, Some(self.points_ci95.1)))
    }
}

/// The figures of one measurement, or of several seeds' together.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Strength {
    pub mean_lines: Option<f64>,
    pub ci95: (f64, Option<f64>),
    pub at_least: f64,
    #[serde(flatten)]
    pub points: Option<Points>,
    #[serde(skip)]
    pub rules: Rules,
}

impl Strength {
    /// That of the objective.
    pub fn estimate(self) -> Estimate {
        self.points.map_or(Estimate::new(self.mean_lines, self.ci95), Points::estimate)
    }

    /// `value` as text. Points get the decimals that their table needs, and that the mean does.
    fn number(self, value: f64) -> String {
        let Some(scoring) = self.rules.scoring() else { return figure(value) };
        let mean = self.estimate().mean.filter(|&mean| mean > 0.0).unwrap_or(f64::INFINITY);
        let smallest = mean.min(scoring.best_rate() / 100.0);
        format!("{value:.*}", (1.0 - smallest.log10().floor()).max(2.0) as usize)
    }

    fn interval(self) -> String {
        let Estimate { low, high, .. } = self.estimate();
        let low = self.number(low);
        high.map_or(format!("above {low}"), |high| format!("{low} to {}", self.number(high)))
    }

    /// The share of games that were lost, where that does not end every game.
    pub fn lost(self) -> Option<String> {
        let Points { lost_share, lost_ci95, .. } = self.points?;
        Some(lost_ci95.map_or(percent(lost_share), |ends| percent_within(lost_share, ends)))
    }

    /// Under their headings: the mean, its interval, and the share lost or else the limit from plain play.
    pub fn cells(self) -> [(&'static str, String); 3] {
        let mean = self.estimate().mean.map_or("-".into(), |mean| self.number(mean));
        let (heading, caveat) = match self.lost() {
            Some(lost) => ("points a piece", ("lost", lost)),
            None => ("mean lines", ("at least", figure(self.at_least))),
        };
        [(heading, mean), ("95% interval", self.interval()), caveat]
    }
}

/// Such as `4,993 lines (4,806 to 5,187)`, or `more than 80 lines`.
impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Estimate { mean, low, .. }, unit) = (self.estimate(), self.rules.objective().unit());
        match mean {
            Some(mean) => write!(f, "{} {unit} ({})", self.number(mean), self.interval()),
            None => write!(f, "more than {} {unit}", self.number(low)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Scoring;

    #[test]
    fn points_that_were_scored_never_print_as_none() {
        for (table, mean, expected) in [
            ("40,100,300,1200", 115.484, "115.48"),
            ("40,100,300,1200", 0.00123, "0.0012"),
            ("40,100,300,1200", 0.0, "0.00"),
            ("0,0,0,1", 0.09612, "0.0961"),
            ("0,0,0,1", 0.000021, "0.000021"),
        ] {
            let scoring = Scoring::new(table.parse().unwrap(), 100).unwrap();
            let strength = Strength {
                mean_lines: Some(1.0),
                ci95: (1.0, Some(1.0)),
                at_least: 1.0,
                points: Some(Points::new(Estimate::new(Some(mean), (mean, None)), &[0.0], 10)),
                rules: Rules::default().with_scoring(Some(scoring)),
            };
            let text = format!("{expected} points a piece ({expected} to {expected})");
            assert_eq!(strength.to_string(), text);
        }
    }
}
