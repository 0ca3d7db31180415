//! Means and their 95% intervals.

use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

use super::Tally;

/// Mean lines a game, and the ends of its 95% interval. With no deaths there is only `low`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Estimate {
    pub mean: Option<f64>,
    pub low: f64,
    pub high: Option<f64>,
}

impl Estimate {
    pub fn new(mean: Option<f64>, (low, high): (f64, Option<f64>)) -> Self {
        Self { mean, low, high }
    }

    /// `mean`, give or take `factor` times.
    pub(super) fn within_factor(mean: f64, factor: f64) -> Self {
        Self { mean: Some(mean), low: mean / factor, high: Some(mean * factor) }
    }

    /// The same, but no surer than a count of so many `deaths` would be. Replicas that each met a
    /// rare death once or not at all can agree by chance.
    pub(super) fn allowing_for_few(self, deaths: f64) -> Self {
        let (Some(mean), Some(high)) = (self.mean, self.high) else { return self };
        let deaths = deaths.clamp(1.0, 1e12);
        Self {
            low: self.low.min(mean * deaths / gamma_quantile(deaths + 1.0, 0.975)),
            high: Some(high.max(mean * deaths / gamma_quantile(deaths + 0.5, 0.025))),
            ..self
        }
    }

    pub fn ci95(self) -> (f64, Option<f64>) {
        (self.low, self.high)
    }
}

fn t_quantile(samples: usize) -> f64 {
    t_quantile_at(samples as f64 - 1.0, 0.05)
}

/// The value that Student's t, with `freedom` degrees of freedom, passes in size with this `chance`.
pub(super) fn t_quantile_at(freedom: f64, chance: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - chance / 2.0))
}

/// The quantile of a gamma distribution with this shape and scale 1.
fn gamma_quantile(shape: f64, p: f64) -> f64 {
    match ChiSquared::new(2.0 * shape) {
        Ok(chi) if shape < 1e4 => chi.inverse_cdf(p) / 2.0,
        _ => shape + Normal::standard().inverse_cdf(p) * shape.sqrt(),
    }
}

/// The squared relative error of Σ `top` / Σ `bottom`, for independent pairs.
fn ratio_variance(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let (count, top, bottom) =
        pairs.clone().fold((0.0, 0.0, 0.0), |(n, a, b), pair| (n + 1.0, a + pair.0, b + pair.1));
    pairs.map(|pair| (pair.0 / top - pair.1 / bottom).powi(2)).sum::<f64>() * count / (count - 1.0)
}

/// The squared relative error of the lines a death of independent `tallies`.
pub(super) fn relative_variance(tallies: &[Tally]) -> f64 {
    ratio_variance(tallies.iter().map(|tally| (tally.lines, tally.deaths)))
}

/// Mean lines from the deaths counted in a stretch of play, which are close to Poisson. The lower end
/// is the exact limit, which errs on the safe side, and the upper end is Jeffreys's.
pub(super) fn from_count(Tally { lines, deaths, .. }: Tally) -> Estimate {
    if deaths == 0.0 {
        return Estimate { mean: None, low: lines / gamma_quantile(1.0, 0.975), high: None };
    } else if lines == 0.0 {
        let high = Some(gamma_quantile(1.0, 0.975) / deaths);
        return Estimate { mean: Some(0.0), low: 0.0, high };
    }
    // An agent that clears a line in few of its games is no surer than the count of those lines.
    let (mean, shape) = (lines / deaths, 1.0 / (1.0 / deaths + 1.0 / lines));
    Estimate {
        mean: Some(mean),
        low: mean * shape / gamma_quantile(shape + 1.0, 0.975),
        high: Some(mean * shape / gamma_quantile(shape + 0.5, 0.025)),
    }
}

/// Whether an agent that clears `lines` a game would lose as often as in `played` less than once in
/// 1,000 tries.
pub(super) fn rules_out(played: Tally, lines: f64) -> bool {
    played.deaths > 0.0 && played.lines / lines < gamma_quantile(played.deaths, 0.001)
}

/// Mean lines from games, of which some may be cut short.
///
/// The mean is all lines over all deaths, so a game cut short adds its lines but no game. Dropping
/// it, or counting it as ended, would bias the mean low. Lengths are close to exponential, which
/// makes the total gamma-distributed; from 30 games on, the shape follows the spread seen.
pub(super) fn from_games(games: &[Tally]) -> Estimate {
    let total: Tally = games.iter().sum();
    if total.deaths == 0.0 || total.lines == 0.0 {
        return from_count(total);
    }
    let mean = total.lines / total.deaths;
    let seen = relative_variance(games);
    let shape = match total.deaths {
        ..30.0 => total.deaths.min(total.lines),
        // The spread of a small skewed sample is too often low, so the exponential's has a say.
        deaths => (deaths + 30.0) / (deaths * seen + 30.0 / deaths),
    };
    // When the clock and not a death ends the count, the next death may have been just ahead.
    let ahead = if total.deaths < games.len() as f64 { 1.0 } else { 0.0 };
    Estimate {
        mean: Some(mean),
        low: mean * shape / gamma_quantile(shape + ahead, 0.975),
        high: Some(mean * shape / gamma_quantile(shape, 0.025)),
    }
}

/// Mean lines from independent replicas of splitting: pooled lines over pooled deaths, with a
/// t interval on the logarithm. `None` if they saw no death or no line.
pub(super) fn from_replicas(replicas: &[Tally]) -> Option<Estimate> {
    let total: Tally = replicas.iter().sum();
    let mean = total.lines / total.deaths;
    let error = relative_variance(replicas).sqrt();
    let factor = (t_quantile(replicas.len()) * error).exp();
    (mean.is_normal() && factor.is_finite()).then_some(Estimate::within_factor(mean, factor))
}

/// A share of a whole and its interval, from each replica's weight inside it and outside. Those
/// weights rest on `samples` of each, which limits how sure it is if the replicas agree by chance.
pub(crate) fn share_of_replicas(
    parts: &[(f64, f64)],
    samples: (usize, usize),
) -> (f64, (f64, f64)) {
    let odds = |&(lines, deaths): &(f64, f64)| Tally { lines, deaths, ..Tally::default() };
    let share = |odds: f64| odds / (1.0 + odds);
    match from_replicas(&parts.iter().map(odds).collect::<Vec<_>>()) {
        Some(Estimate { mean: Some(mean), low, .. }) => {
            let least = 1.96 * (1.0 / samples.0 as f64 + 1.0 / samples.1 as f64).sqrt();
            let factor = (mean / low).max(least.exp());
            (share(mean), (share(mean / factor), share(mean * factor)))
        }
        // No replica met anything else.
        _ => (1.0, (0.05f64.powf(1.0 / parts.len() as f64), 1.0)),
    }
}

pub(super) fn precision(Estimate { mean, low, high }: Estimate) -> Option<f64> {
    let mean = mean.filter(|&mean| mean > 0.0)?;
    Some((high? / mean - 1.0).max(1.0 - low / mean))
}

/// A mean above 0, and the distances to its interval's ends in logarithms.
pub(super) fn log_errors(Estimate { mean, low, high }: Estimate) -> Option<(f64, f64, f64)> {
    let mean = mean.filter(|&mean| mean > 0.0)?;
    Some((mean, (mean / low).ln(), (high? / mean).ln()))
}

/// The ratio of two independent estimates. Their errors add in squares, on logarithms.
pub(crate) fn ratio(top: Estimate, bottom: Estimate) -> Option<Ratio> {
    let ((a, a_down, a_up), (b, b_down, b_up)) = (log_errors(top)?, log_errors(bottom)?);
    let ratio = a / b;
    let ci95 = (ratio / a_down.hypot(b_up).exp(), ratio * a_up.hypot(b_down).exp());
    Some(Ratio { ratio, ci95, significant: ci95.0 > 1.0 || ci95.1 < 1.0 })
}

/// One agent's mean lines over another's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ratio {
    /// The ratio of the means.
    pub ratio: f64,
    /// Its 95% interval.
    pub ci95: (f64, f64),
    /// Whether the interval leaves out 1.
    pub significant: bool,
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::game::Purpose;

    #[test]
    fn replicas_that_tie_do_not_make_a_share_certain() {
        let (share, (low, high)) = share_of_replicas(&[(1.0, 2.0); 3], (6, 12));
        assert_eq!([share, low, high].map(|at| (100.0 * at).round()), [33.0, 16.0, 57.0]);
    }

    #[test]
    fn a_count_is_as_unsure_as_the_rarer_of_its_lines_and_its_deaths() {
        let width = |lines, deaths| {
            precision(from_count(Tally { lines, deaths, ..Tally::default() })).unwrap()
        };
        assert!(width(100.0, 1e6) > 0.19 && width(1e6, 100.0) > 0.19 && width(1e6, 1e4) < 0.021);
    }

    #[test]
    fn intervals_cover_exponential_games_whole_or_cut_short() {
        let mut generator = Purpose::Probe.stream(0, 0);
        for (count, cap) in [
            (3, f64::INFINITY),
            (40, f64::INFINITY),
            (400, f64::INFINITY),
            (100, 100.0),
            (400, 500.0),
        ] {
            let covered = (0..1000).filter(|_| {
                let game = |_| {
                    let length = -1000.0 * generator.random::<f64>().ln();
                    Tally {
                        lines: length.min(cap),
                        deaths: f64::from(length < cap),
                        ..Tally::default()
                    }
                };
                let Estimate { low, high, .. } =
                    from_games(&(0..count).map(game).collect::<Vec<_>>());
                low <= 1000.0 && high.is_none_or(|high| high >= 1000.0)
            });
            let covered = covered.count();
            assert!(
                (930..=985).contains(&covered),
                "{covered} of 1000 with {count} games capped at {cap}"
            );
        }
    }
}
