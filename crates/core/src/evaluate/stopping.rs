//! When to stop splitting.

use super::Estimate;

/// Steps counted before the interval is first trusted.
const LEAST_STEPS: u64 = 200;

/// Decides when an interval is narrow enough.
///
/// Stopping as soon as it looks so would favour runs whose spread is low by luck, and cover the mean
/// too seldom. So looks are spaced out, and each takes the larger of its spread and the last one's.
pub(super) struct StoppingRule {
    /// The counted steps at which to look next.
    next: u64,
    /// The last look's half-width in logarithms, scaled to one step.
    earlier_spread: Option<f64>,
}

impl StoppingRule {
    pub fn new() -> Self {
        Self { next: LEAST_STEPS / 2, earlier_spread: None }
    }

    /// The interval to report, if it is time to look and that is within ±`asked`.
    pub fn look(
        &mut self,
        Estimate { mean, low, high }: Estimate,
        counted: u64,
        asked: f64,
    ) -> Option<Estimate> {
        let mean = mean.filter(|_| counted >= self.next)?;
        let root = (counted as f64).sqrt();
        let spread = (mean / low).max(high? / mean).ln() * root;
        let earlier = self.earlier_spread.replace(spread);
        let needed = (spread / asked.ln_1p()).powi(2) * 1.05;
        self.next = (needed as u64).clamp(counted * 3 / 2, counted * 3).max(LEAST_STEPS);
        let factor = (spread.max(earlier?) / root).exp();
        (factor <= 1.0 + asked).then_some(Estimate::within_factor(mean, factor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_lucky_look_does_not_end_a_run() {
        let mut rule = StoppingRule::new();
        let within = |share: f64| Estimate::within_factor(1.0, 1.0 + share);
        assert_eq!(rule.look(within(0.4), 100, 0.1), None);
        assert_eq!(rule.look(within(0.05), 300, 0.1), None);
        assert!(rule.look(within(0.05), 450, 0.1).is_some());
    }
}
