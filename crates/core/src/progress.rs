//! How long operations tell their caller what they are doing.

use std::ops::ControlFlow;

use serde_json::{Map, Value};

use crate::{Error, Result};

/// Receives news from a long operation, possibly from several threads.
pub trait Progress: Sync {
    /// Something worth a line in a log.
    fn note(&self, _message: &str) {}

    /// `stage` has done `done` of `total` units. `detail` describes the latest figures; it is a
    /// function so that skipped updates cost nothing.
    fn update(&self, _stage: &str, _done: u64, _total: u64, _detail: &dyn Fn() -> String) {}

    /// Training has written this line of `metrics.jsonl`, or `tune` has ended a generation. In a
    /// sweep, the record also names its `cell`, `arch` and `seed`.
    ///
    /// `Break` ends the run with its best result so far, and an error ends it with that error.
    /// Either way it is saved, and the same call goes on from there.
    fn record(&self, _record: &Map<String, Value>) -> Result<ControlFlow<()>> {
        Ok(ControlFlow::Continue(()))
    }

    /// A cell of a sweep has failed. The other cells go on.
    fn failed(&self, _cell: &str, _error: &Error) {}
}

/// Discards all news.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {}

/// Passes on what looks like a mistake in a user's input.
pub fn warn(progress: &dyn Progress, warnings: &[String]) {
    warnings.iter().for_each(|warning| progress.note(&format!("warning: {warning}")));
}
