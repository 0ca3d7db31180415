//! One measurement in the making.

use std::time::{Duration, Instant};

use super::EvalSettings;
use crate::{
    Progress,
    agent::{Adversary, Agent},
    game::Rules,
};

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub agent: &'a dyn Agent,
    pub name: &'a str,
    pub rules: Rules,
    pub seed: u64,
    pub deadline: Option<Instant>,
    pub adversary: Option<&'a Adversary>,
    pub progress: &'a dyn Progress,
}

impl<'a> Job<'a> {
    /// Its clock starts now.
    pub fn new(
        agent: &'a dyn Agent,
        name: &'a str,
        rules: Rules,
        settings: &EvalSettings,
        seed: u64,
        progress: &'a dyn Progress,
    ) -> Self {
        let deadline =
            settings.seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        Self { agent, name, rules, seed, deadline, adversary: None, progress }
    }

    /// The share of the time from `start` to its deadline that has gone.
    pub(super) fn share_of_time(&self, start: Instant) -> Option<f64> {
        Some(start.elapsed().div_duration_f64(self.deadline? - start))
    }

    /// Tells how far it is towards the nearest of its limits, given the share of each that is used.
    pub(super) fn report(&self, shares: [Option<f64>; 3], detail: &dyn Fn() -> String) {
        let share = shares.into_iter().flatten().fold(0.0, f64::max).min(1.0);
        self.progress.update(self.name, (1000.0 * share) as u64, 1000, detail);
    }

    pub(super) fn is_stopped(&self) -> bool {
        crate::store::cancel::requested()
            || self.agent.status().is_err()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
