//! The steps at which a run records its figures.
//!
//! They follow from an estimate of the work and not from the clock, so that on the CPU the metrics
//! are the same whatever the threads and the interruptions.

use std::time::{Duration, Instant};

use super::plan::Plan;
use crate::{device::Device, engine::Optimizer, network::Part};

/// About how far apart records are, at most, on two cores.
const INTERVAL: Duration = Duration::from_secs(2);
/// The fewest records in a run of any length, and the most. Reviews come on top of both.
const RECORDS: (u64, u64) = (50, 10_000);
/// Two cores train on a sample in about this many seconds, and this many more for each
/// multiply-add of its forward pass.
const SAMPLE_SECONDS: (f64, f64) = (3e-6, 1.5e-10);
/// And Muon takes about this many for each step, times a matrix's size and its shorter side.
const MUON_SECONDS: f64 = 1.5e-10;

pub(super) struct Cadence {
    every: u64,
    review_every: u64,
    steps: u64,
    /// On a wgpu device, which may be a hundred times as fast and must stop for each record, the
    /// time of the last one. Records there are [`INTERVAL`] apart, or a run's fewest.
    last: Option<Instant>,
}

impl Cadence {
    pub fn new(plan: &Plan, device: &Device) -> Self {
        let last = device.is_wgpu().then(Instant::now);
        Self { every: every(plan), review_every: plan.review_every, steps: plan.steps, last }
    }

    /// The first step from `step` on at which figures are recorded.
    pub fn next(&self, step: u64) -> u64 {
        let fixed = step.next_multiple_of(self.review_every).min(self.steps);
        let sparse = step.next_multiple_of(longest(self.steps));
        fixed.min(match self.last {
            Some(last) if last.elapsed() < INTERVAL => sparse,
            Some(_) => sparse.min(step.next_multiple_of(self.every)),
            None => step.next_multiple_of(self.every),
        })
    }

    pub fn recorded(&mut self) {
        self.last = self.last.map(|_| Instant::now());
    }

    /// Whether reviews alone would give a coarser curve than the records do.
    pub fn reviews_are_rare(&self) -> bool {
        self.review_every > self.every
    }
}

/// The most steps between records.
fn longest(steps: u64) -> u64 {
    steps.div_ceil(RECORDS.0).max(32)
}

fn every(plan: &Plan) -> u64 {
    let blueprint = &plan.model.blueprint;
    let boards = blueprint.boards_in_sample();
    let board = SAMPLE_SECONDS.0 + SAMPLE_SECONDS.1 * blueprint.work() as f64;
    let mut step = board * (boards * plan.batch_size) as f64;
    if plan.descent.optimizer == Optimizer::Muon {
        for (rows, columns) in blueprint.parts().iter().filter_map(Part::for_muon) {
            step += MUON_SECONDS * (rows * columns * rows.min(columns)) as f64;
        }
    }
    let steps = INTERVAL.as_secs_f64() / step;
    (steps as u64).min(longest(plan.steps)).max(plan.steps.div_ceil(RECORDS.1))
}

/// The validation rows to check at each record, for a few percent of the training's time.
pub(super) fn sample_rows(plan: &Plan) -> u64 {
    (every(plan) * plan.batch_size as u64 / 32).clamp(512, 8192)
}
