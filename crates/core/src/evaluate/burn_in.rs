//! How many of splitting's first steps to leave uncounted.
//!
//! Games start empty, so at first too few die. A death's *age* is the number of moves since its board
//! was last tidy, and one of age `a` cannot happen before step `a`. So the ages of the deaths met say
//! what share of them a burn-in would miss.

/// Ages are kept to within this many moves.
const GRAIN: u64 = 10;

/// The weight of deaths, by age.
#[derive(Clone, Default)]
pub(super) struct Ages(Vec<f64>);

impl Ages {
    pub fn add(&mut self, age: u64, weight: f64) {
        let class = (age / GRAIN) as usize;
        if class >= self.0.len() {
            self.0.resize(class + 1, 0.0);
        }
        self.0[class] += weight;
    }

    pub fn pooled<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut pooled = Self::default();
        for (age, weight) in all.flat_map(Self::classes) {
            pooled.add(age, weight);
        }
        pooled
    }

    /// The middle of each class of age, and its weight.
    fn classes(&self) -> impl Iterator<Item = (u64, f64)> {
        (0..).map(|class| class * GRAIN + GRAIN / 2).zip(self.0.iter().copied())
    }

    /// The share of the steady rate of deaths that is missing from the steps after `burn_in`, in a
    /// run of `steps`. If games are slower to die than the run is long, it is large for any burn-in.
    pub fn shortfall(&self, burn_in: u64, steps: u64) -> f64 {
        let (mut missed, mut all) = (0.0, 0.0);
        for (age, weight) in self.classes() {
            // Older deaths had fewer steps in which to be met.
            let rate = weight / steps.saturating_sub(age).max(steps / 4) as f64;
            missed += rate * age.min(steps).saturating_sub(burn_in) as f64;
            all += rate;
        }
        if all > 0.0 { missed / all / (steps - burn_in) as f64 } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burn_in_misses_only_deaths_that_are_older_than_it() {
        let mut ages = Ages::default();
        ages.add(305, 1.0);
        assert_eq!(ages.shortfall(400, 1000), 0.0);
        // Of the 900 steps counted, 205 come too early.
        assert!((ages.shortfall(100, 1000) - 205.0 / 900.0).abs() < 1e-12);
    }
}
