//! Means and their 95% intervals.

use std::fmt;

use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

use super::Tally;
use crate::text::figure;

/// A ratio's interval that passes this factor on both sides says nothing, and is left open.
const WIDEST: f64 = 1000.0;

/// A mean, and the ends of its 95% interval. With no deaths there is only `low`.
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

    /// What agents are ranked by: the mean, or its bound if no game ended.
    pub fn rank(self) -> f64 {
        self.mean.unwrap_or(self.low)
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

/// The mean of the `shares` that some seeds had of their `games`, which are counted together. Its
/// interval is Wilson's, widened to a t interval over the seeds where that reaches further.
pub(super) fn share_of_games(shares: &[f64], games: u64) -> (f64, (f64, f64)) {
    let (count, extra) = (shares.len() as f64, 1.96f64.powi(2) / games.max(1) as f64);
    let share = shares.iter().sum::<f64>() / count;
    let reach = (extra * (share * (1.0 - share) + extra / 4.0)).sqrt();
    let [low, high] = [-reach, reach].map(|reach| (share + extra / 2.0 + reach) / (1.0 + extra));
    let squares: f64 = shares.iter().map(|own| (own - share).powi(2)).sum();
    let error = match shares.len() {
        1 => 0.0,
        seeds => t_quantile(seeds) * (squares / (count * (count - 1.0))).sqrt(),
    };
    (share, (low.min(share - error).max(0.0), high.max(share + error).min(1.0)))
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
    Some(Ratio::new(ratio, (ratio / a_down.hypot(b_up).exp(), ratio * a_up.hypot(b_down).exp())))
}

/// One agent's mean over another's. It prints with its interval, as `0.52× (0.40 to 0.67)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ratio {
    /// The ratio of the means.
    pub ratio: f64,
    /// Its 95% interval. An upper end that nothing bounds is infinite, and null in JSON.
    pub ci95: (f64, f64),
    /// Whether the interval leaves out 1.
    pub significant: bool,
}

impl Ratio {
    pub(crate) fn new(ratio: f64, (low, high): (f64, f64)) -> Self {
        let is_open = low < 1.0 / WIDEST && high > WIDEST;
        let ci95 = if is_open { (0.0, f64::INFINITY) } else { (low, high) };
        Self { ratio, ci95, significant: low > 1.0 || high < 1.0 }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (low, high) = self.ci95;
        // Enough decimals to show on which side of 1 each end lies.
        let nearest = (low - 1.0).abs().min((high - 1.0).abs());
        let decimals = (-nearest.log10().floor()).clamp(2.0, 5.0) as usize;
        let [ratio, low, high_end] = [self.ratio, low, high].map(|value| match value {
            0.1..10.0 => format!("{value:.decimals$}"),
            _ => figure(value),
        });
        match high.is_finite() {
            true => write!(f, "{ratio}× ({low} to {high_end})"),
            false => write!(f, "{ratio}× ({low} or more)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::game::Purpose;

    #[test]
    fn a_ratio_prints_with_an_interval_that_shows_its_verdict() {
        for (ratio, ci95, expected) in [
            (0.52, (0.4, 0.671), "0.52× (0.40 to 0.67)"),
            (0.998, (0.9962, 0.9997), "0.9980× (0.9962 to 0.9997)"),
            (0.024, (1e-4, 5.76), "0.0240× (1.00e-4 to 5.76)"),
            (0.024, (1e-300, 1e297), "0.0240× (0 or more)"),
            (2e4, (1e4, 4e4), "20,000× (10,000 to 40,000)"),
        ] {
            assert_eq!(Ratio::new(ratio, ci95).to_string(), expected);
        }
    }

    #[test]
    fn the_interval_of_a_share_holds_it_whether_or_not_seeds_differ() {
        let mut generator = Purpose::Probe.stream(0, 0);
        for (truth, spread, seeds) in [
            (0.55, 0.0, 1),
            (0.02, 0.0, 1),
            (0.0, 0.0, 2),
            (1.0, 0.0, 3),
            (0.5, 0.0, 2),
            (0.5, 0.1, 2),
            (0.5, 0.1, 3),
            (0.5, 0.3, 2),
            (0.3, 0.2, 5),
        ] {
            let mut holds = || {
                let seed = |_| {
                    let own =
                        truth + spread * (generator.random::<f64>() - generator.random::<f64>());
                    (0..200).filter(|_| generator.random_bool(own)).count() as f64 / 200.0
                };
                let shares: Vec<_> = (0..seeds).map(seed).collect();
                let (_, (low, high)) = share_of_games(&shares, 200 * seeds);
                assert!(low >= 0.0 && high <= 1.0 && high - low > 0.005);
                (low..=high).contains(&truth)
            };
            let held = (0..1000).filter(|_| holds()).count();
            assert!(held >= 915, "{held} of 1000 at {truth}, with {seeds} seeds");
        }
    }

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
