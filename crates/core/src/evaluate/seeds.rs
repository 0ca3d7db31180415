//! Intervals for networks that were each trained from a few seeds.
//!
//! Three seeds say little of their own spread: they may agree by chance. So each network is taken
//! to vary at least as much as the networks beside it do, and as its games' own noise demands.
//! Variances here are relative, and so hold for logarithms too.

use super::{
    Estimate,
    interval::{log_errors, t_quantile_at},
};

/// A network whose seeds vary this many times as much as the median network's has trouble of its
/// own, such as a seed that failed to learn, and is left out of the pool.
const OUTLIER: f64 = 20.0;
/// The most degrees of freedom that the pool counts for, since networks do not all vary alike.
const POOL_FREEDOM: f64 = 6.0;
/// The normal distribution's 97.5% quantile.
const Z: f64 = 1.96;

/// What one network's seeds show.
struct Seeds {
    count: f64,
    mean: f64,
    /// The variance between the seeds' figures, or 0 for one seed.
    seen: f64,
    /// The mean variance of measuring one seed.
    noise: f64,
}

impl Seeds {
    /// `None` if a seed has only a bound, or a mean of 0.
    fn of(seeds: &[Estimate]) -> Option<Self> {
        let measured: Vec<_> = seeds.iter().map(|&seed| log_errors(seed)).collect::<Option<_>>()?;
        let count = seeds.len() as f64;
        let mean = measured.iter().map(|seed| seed.0).sum::<f64>() / count;
        let squares: f64 = measured.iter().map(|seed| (seed.0 / mean - 1.0).powi(2)).sum();
        let noise: f64 = measured.iter().map(|seed| (seed.1.max(seed.2) / Z).powi(2)).sum();
        Some(Self { count, mean, seen: squares / (count - 1.0).max(1.0), noise: noise / count })
            .filter(|seeds| seeds.noise.is_finite())
    }

    fn freedom(&self) -> f64 {
        self.count - 1.0
    }

    fn estimate(&self, pool: &Pool) -> Estimate {
        let expected = pool.variance + self.noise;
        let variance = expected.max(self.seen);
        // The share of the variance that passes the pool's rests on these few seeds alone.
        let own = if self.seen > expected { 1.0 - expected / self.seen } else { 0.0 };
        let freedom = 1.0 / ((1.0 - own) / pool.freedom + own / self.freedom().max(1.0));
        let error = t_quantile_at(freedom.min(pool.freedom)) * (variance / self.count).sqrt();
        Estimate::within_factor(self.mean, error.exp())
    }
}

/// The variance that training adds to that of measuring, over all networks.
struct Pool {
    variance: f64,
    /// Its degrees of freedom.
    freedom: f64,
}

impl Pool {
    /// `None` unless some network has two seeds.
    fn of<'a>(networks: impl Iterator<Item = &'a Seeds>) -> Option<Self> {
        let mut networks: Vec<_> = networks.filter(|seeds| seeds.count > 1.0).collect();
        networks.sort_by(|a, b| a.seen.total_cmp(&b.seen));
        let median = networks.get(networks.len() / 2)?.seen;
        networks.retain(|seeds| seeds.seen <= OUTLIER * median.max(seeds.noise));
        let freedom: f64 = networks.iter().map(|seeds| seeds.freedom()).sum();
        let added = networks.iter().map(|seeds| seeds.freedom() * (seeds.seen - seeds.noise));
        let variance = (added.sum::<f64>() / freedom).max(0.0);
        Some(Self { variance, freedom: freedom.min(POOL_FREEDOM) })
    }
}

/// Each network's mean over its seeds, with a 95% interval that holds the variation of training and
/// the error of measuring. If no network has a second seed, it can hold only the latter.
#[doc(hidden)]
pub fn pooled_means(networks: &[Vec<Estimate>]) -> Vec<Estimate> {
    let seeds: Vec<_> = networks.iter().map(|seeds| Seeds::of(seeds)).collect();
    let pool = Pool::of(seeds.iter().flatten());
    let estimate = |(seeds, measured): (&Option<Seeds>, &Vec<Estimate>)| match (seeds, &pool) {
        (Some(seeds), Some(pool)) => seeds.estimate(pool),
        _ => mean_of_ends(measured),
    };
    seeds.iter().zip(networks).map(estimate).collect()
}

/// [`pooled_means`] for a network with no others beside it.
#[doc(hidden)]
pub fn mean_over_seeds(seeds: &[Estimate]) -> Estimate {
    pooled_means(&[seeds.into()])[0]
}

fn mean_of_ends(seeds: &[Estimate]) -> Estimate {
    let mean = |end: fn(&Estimate) -> Option<f64>| {
        Some(seeds.iter().map(end).sum::<Option<f64>>()? / seeds.len() as f64)
    };
    let low = mean(|seed| Some(seed.low)).unwrap_or_default();
    Estimate { mean: mean(|seed| seed.mean), low, high: mean(|seed| seed.high) }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::{
        evaluate::{interval::precision, ratio},
        game::Purpose,
    };

    fn seeds(means: &[f64], factor: f64) -> Vec<Estimate> {
        means.iter().map(|&mean| Estimate::within_factor(mean, factor)).collect()
    }

    #[test]
    fn seeds_that_agree_by_chance_get_their_neighbours_spread() {
        let lucky = seeds(&[36.0, 36.2, 36.1], 1.02);
        let others = [seeds(&[7.2, 8.0, 8.8], 1.02), seeds(&[61.0, 68.0, 75.0], 1.02)];
        let found = pooled_means(&[&[lucky, seeds(&[50.0], 1.02)], &others[..]].concat());
        let [lucky, single] = [0, 1].map(|row| precision(found[row]).unwrap());
        assert!(lucky > 0.1 && single > 1.5 * lucky, "{lucky} and {single}");
    }

    #[test]
    fn no_interval_is_narrower_than_its_games_allow() {
        let noise = (1.2f64.ln() / 3f64.sqrt()).exp() - 1.0;
        assert!(precision(mean_over_seeds(&seeds(&[100.0; 3], 1.2))).unwrap() >= noise);
        assert_eq!(mean_over_seeds(&seeds(&[100.0], 1.2)), seeds(&[100.0], 1.2)[0]);
    }

    #[test]
    fn a_network_that_fails_on_one_seed_widens_only_its_own_interval() {
        let mut networks = vec![seeds(&[95.0, 100.0, 105.0], 1.02); 3];
        networks.push(seeds(&[1.0, 90.0, 110.0], 1.02));
        let found = pooled_means(&networks);
        assert!(precision(found[0]).unwrap() < 0.1 && precision(found[3]).unwrap() > 1.0);
    }

    /// Simulates sweeps of networks whose true means are all 100. `--nocapture` prints the figures
    /// of docs/comparing.md.
    #[test]
    fn intervals_cover_the_true_mean() {
        const SWEEPS: usize = 2000;
        let mut generator = Purpose::Probe.stream(0, 0);
        let mut normal = || {
            let [u, v]: [f64; 2] = generator.random();
            (-2.0 * (1.0 - u).ln()).sqrt() * (std::f64::consts::TAU * v).cos()
        };
        // Each network's spread between seeds, the seeds, and the coverage of the last network.
        for (spreads, count, expected) in [
            (&[0.1; 5][..], 3, 0.94..0.99),
            (&[0.1; 5], 2, 0.94..0.99),
            (&[0.1; 2], 3, 0.94..0.99),
            (&[0.1], 3, 0.94..0.99),
            (&[0.0; 5], 3, 0.95..0.999),
            (&[0.1, 0.1, 0.1, 0.1, 0.2], 3, 0.90..0.99),
            (&[0.05, 0.05, 0.05, 0.05, 0.5], 3, 0.90..0.99),
        ] {
            let (mut covered, mut different) = (0, 0);
            for _ in 0..SWEEPS {
                let mut network = |&spread: &f64| {
                    let variance = spread * spread + 0.035 * 0.035;
                    let seed = |_| 100.0 * (variance.sqrt() * normal() - variance / 2.0).exp();
                    seeds(&(0..count).map(seed).collect::<Vec<_>>(), (Z * 0.035).exp())
                };
                let found = pooled_means(&spreads.iter().map(&mut network).collect::<Vec<_>>());
                let last = found[found.len() - 1];
                covered += usize::from(last.low <= 100.0 && last.high >= Some(100.0));
                different += usize::from(ratio(found[0], last).unwrap().significant);
            }
            let [covered, different] = [covered, different].map(|n| n as f64 / SWEEPS as f64);
            println!("{spreads:?}, {count} seeds: covered {covered}, called different {different}");
            assert!(expected.contains(&covered) && different < 0.09, "{spreads:?}, {count} seeds");
        }
    }
}
