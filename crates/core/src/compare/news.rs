//! A cell's news, told as that of its sweep: with the cell's name on its records, and with one share
//! done, and so one estimate of the time left, for all cells.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde_json::{Map, Value};

use super::cell::Cell;
use crate::{Error, Progress, Result};

/// The share of a cell's time that its training is taken to need.
const TRAINING: f64 = 0.6;
/// What any network costs for a sample, beside its own multiply-adds.
const OVERHEAD: usize = 30_000;

/// How far a sweep has got.
#[derive(Default)]
pub(super) struct Pace {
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

impl Pace {
    pub fn new(cells: &[Cell]) -> Self {
        Self { total: cells.iter().map(cost).sum(), ..Self::default() }
    }

    pub fn during<T>(&self, cell: &Cell, work: impl FnOnce() -> T) -> T {
        self.latest.store(cost(cell), Relaxed);
        let outcome = work();
        self.ended.fetch_add(cost(cell), Relaxed);
        outcome
    }
}

pub(super) struct CellNews<'a> {
    pub cell: &'a Cell<'a>,
    pub pace: &'a Pace,
    pub progress: &'a dyn Progress,
}

impl Progress for CellNews<'_> {
    fn note(&self, message: &str) {
        self.progress.note(message);
    }

    fn record(&self, record: &Map<String, Value>) -> Result<ControlFlow<()>> {
        let names = [
            ("cell".into(), self.cell.name().into()),
            ("arch".into(), self.cell.entry.network.arch.to_string().into()),
            ("seed".into(), self.cell.seed.into()),
        ];
        self.progress.record(&names.into_iter().chain(record.clone()).collect())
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
        let Pace { total, ended, latest, reported } = self.pace;
        let done = ended.load(Relaxed) as f64 + of_cell * latest.load(Relaxed) as f64;
        let share = (1000.0 * done / *total as f64).min(999.0) as u64;
        self.progress.update(
            "compare",
            reported.fetch_max(share, Relaxed).max(share),
            1000,
            detail,
        );
    }
}
