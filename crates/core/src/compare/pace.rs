//! One share done, and so one estimate of the time left, for a whole sweep.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicU64, Ordering},
};

use serde_json::{Map, Value};

use super::cell::Cell;
use crate::{Error, Progress, Result};

/// The share of a cell's time that its training is taken to need.
const TRAINING: f64 = 0.6;
/// What any network costs for a sample, beside its own multiply-adds.
const OVERHEAD: usize = 30_000;

/// Tells the news of each cell's stages as that of the sweep.
pub(super) struct Pace<'a> {
    progress: &'a dyn Progress,
    /// The rough cost of all cells, of those that have ended, and of the latest one to begin.
    total: u64,
    ended: AtomicU64,
    latest: AtomicU64,
    /// The most that has been reported, in thousandths.
    reported: AtomicU64,
}

fn cost(cell: &Cell) -> u64 {
    let network = &cell.entry.network;
    (network.boards_in_sample() * (OVERHEAD + network.work())) as u64
}

impl<'a> Pace<'a> {
    pub fn new(cells: &[Cell], progress: &'a dyn Progress) -> Self {
        let [ended, latest, reported] = [0; 3].map(AtomicU64::new);
        Self { progress, total: cells.iter().map(cost).sum(), ended, latest, reported }
    }

    pub fn during<T>(&self, cell: &Cell, work: impl FnOnce() -> T) -> T {
        self.latest.store(cost(cell), Ordering::Relaxed);
        let outcome = work();
        self.ended.fetch_add(cost(cell), Ordering::Relaxed);
        outcome
    }
}

impl Progress for Pace<'_> {
    fn note(&self, message: &str) {
        self.progress.note(message);
    }

    fn record(&self, record: &Map<String, Value>) -> Result<ControlFlow<()>> {
        self.progress.record(record)
    }

    fn failed(&self, cell: &str, error: &Error) {
        self.progress.failed(cell, error);
    }

    fn update(&self, stage: &str, done: u64, total: u64, detail: &dyn Fn() -> String) {
        let own = done as f64 / total.max(done).max(1) as f64;
        let of_cell = match stage {
            "trial" => 0.0,
            "train" => TRAINING * own,
            _ => TRAINING + (1.0 - TRAINING) * own,
        };
        let [ended, latest] =
            [&self.ended, &self.latest].map(|at| at.load(Ordering::Relaxed) as f64);
        let share = (1000.0 * (ended + of_cell * latest) / self.total as f64).min(999.0) as u64;
        let share = self.reported.fetch_max(share, Ordering::Relaxed).max(share);
        self.progress.update("compare", share, 1000, detail);
    }
}
