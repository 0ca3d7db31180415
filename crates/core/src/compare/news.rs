//! A cell's news, with the cell's name on its records.

use std::ops::ControlFlow;

use serde_json::{Map, Value};

use crate::{Progress, Result};

pub(super) struct CellNews<'a> {
    pub progress: &'a dyn Progress,
    /// What each record gains.
    pub names: [(&'static str, Value); 3],
}

impl Progress for CellNews<'_> {
    fn note(&self, message: &str) {
        self.progress.note(message);
    }

    fn update(&self, stage: &str, done: u64, total: u64, detail: &dyn Fn() -> String) {
        self.progress.update(stage, done, total, detail);
    }

    fn record(&self, record: &Map<String, Value>) -> Result<ControlFlow<()>> {
        let names = self.names.clone().map(|(key, value)| (key.into(), value));
        self.progress.record(&names.into_iter().chain(record.clone()).collect())
    }
}
