//! Intervals for networks that were each trained from a few seeds.
//!
//! Three seeds say little of their own spread: they may agree by chance. So each network is taken
//! to vary at least as much as the networks beside it do, and as its games' own noise demands.
//! Variances here are relative, and so hold for logarithms too.

use super::{
    Estimate, Ratio,
    interval::{log_errors, t_quantile_at},
};

/// A network whose seeds vary this many times as much as the median network's has trouble of its
/// own, such as a seed that failed to learn, and is left out of the pool.
const OUTLIER: f64 = 20.0;
/// The most degrees of freedom that the pool counts for in one network, since networks do not all vary alike.
const POOL_FREEDOM: f64 = 6.0;
/// The normal distribution's 97.5% quantile.
const Z: f64 = 1.96;

/// What one network's seeds show.
#[derive(Clone, Copy)]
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

    /// The variance of its mean: the part that the pool vouches for, and the part beyond that, which
    /// rests on these few seeds alone.
    fn variances(&self, pool: &Pool) -> (f64, f64) {
        let expected = pool.variance + self.noise;
        (expected / self.count, (self.seen - expected).max(0.0) / self.count)
    }

    fn estimate(&self, pool: &Pool) -> Estimate {
        let (shared, own) = self.variances(pool);
        let share = if own > 0.0 { own / (shared + own) } else { 0.0 };
        let most = pool.freedom.min(POOL_FREEDOM);
        let freedom = 1.0 / ((1.0 - share) / most + share / self.freedom().max(1.0));
        let error = t_quantile_at(freedom.min(most), 0.05) * (shared + own).sqrt();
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
        Some(Self { variance, freedom })
    }
}

/// Each network's mean over its seeds, with a 95% interval that holds the variation of training and
/// the error of measuring. If no network has a second seed, it can hold only the latter.
pub(crate) fn pooled_means(networks: &[Vec<Estimate>]) -> Vec<Estimate> {
    let SeedComparisons { networks: seeds, pool } = SeedComparisons::new(networks);
    let estimate = |(seeds, measured): (&Option<Seeds>, &Vec<Estimate>)| match (seeds, &pool) {
        (Some(seeds), Some(pool)) => seeds.estimate(pool),
        _ => mean_of_ends(measured),
    };
    seeds.iter().zip(networks).map(estimate).collect()
}

/// Ratios between networks, whose intervals hold all together with 95% confidence. So the best of
/// many equal networks is seldom called better than any of them.
pub(crate) struct SeedComparisons {
    networks: Vec<Option<Seeds>>,
    pool: Option<Pool>,
}

impl SeedComparisons {
    pub fn new(networks: &[Vec<Estimate>]) -> Self {
        let networks: Vec<_> = networks.iter().map(|seeds| Seeds::of(seeds)).collect();
        Self { pool: Pool::of(networks.iter().flatten()), networks }
    }

    /// The mean of network number `top` over that of `bottom`. `None` unless each has several seeds,
    /// all with a mean.
    pub fn ratio(&self, top: usize, bottom: usize) -> Option<Ratio> {
        let seeds = |index: usize| self.networks[index].as_ref().filter(|seeds| seeds.count > 1.0);
        let (pair, pool) = ([seeds(top)?, seeds(bottom)?], self.pool.as_ref()?);
        let [(a, a_own), (b, b_own)] = pair.map(|seeds| seeds.variances(pool));
        let variance = a + a_own + b + b_own;
        // Welch's degrees of freedom, and Bonferroni's correction for every pair.
        let doubt = (a + b).powi(2) / pool.freedom.min(2.0 * POOL_FREEDOM)
            + a_own.powi(2) / pair[0].freedom()
            + b_own.powi(2) / pair[1].freedom();
        let freedom = (variance.powi(2) / doubt).min(pool.freedom);
        let pairs = self.networks.len() * (self.networks.len() - 1) / 2;
        let factor = (t_quantile_at(freedom, 0.05 / pairs.max(1) as f64) * variance.sqrt()).exp();
        let ratio = pair[0].mean / pair[1].mean;
        Some(Ratio::new(ratio, (ratio / factor, ratio * factor)))
    }

    /// The same, had each network with several seeds shown its mean and its spread over `count`.
    pub fn with_seeds(&self, count: usize) -> Self {
        let grown = |seeds: Seeds| match seeds.count > 1.0 {
            true => Seeds { count: seeds.count.max(count as f64), ..seeds },
            false => seeds,
        };
        let networks: Vec<_> = self.networks.iter().map(|seeds| seeds.map(grown)).collect();
        Self { pool: Pool::of(networks.iter().flatten()), networks }
    }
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
    use crate::{evaluate::interval::precision, game::Purpose};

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
        assert!(precision(pooled_means(&[seeds(&[100.0; 3], 1.2)])[0]).unwrap() >= noise);
        assert_eq!(pooled_means(&[seeds(&[100.0], 1.2)]), seeds(&[100.0], 1.2));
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
            (&[0.1; 12], 3, 0.94..0.995),
            (&[0.1; 12], 2, 0.94..0.995),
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
                let networks: Vec<_> = spreads.iter().map(&mut network).collect();
                let (found, ratios) = (pooled_means(&networks), SeedComparisons::new(&networks));
                let last = found[found.len() - 1];
                covered += usize::from(last.low <= 100.0 && last.high >= Some(100.0));
                let all = || 0..found.len();
                let best =
                    all().max_by(|&a, &b| found[a].mean.partial_cmp(&found[b].mean).unwrap());
                let is_weaker = |row| ratios.ratio(row, best.unwrap()).unwrap().significant;
                different += usize::from(all().any(is_weaker));
            }
            let [covered, different] = [covered, different].map(|n| n as f64 / SWEEPS as f64);
            println!(
                "{spreads:?}, {count} seeds: covered {covered}, any called weaker {different}"
            );
            assert!(expected.contains(&covered) && different < 0.07, "{spreads:?}, {count} seeds");
        }
    }
}
