//! How long operations tell their caller what they are doing.

/// Receives news from a long operation, possibly from several threads.
pub trait Progress: Sync {
    /// Something worth a line in a log.
    fn note(&self, _message: &str) {}

    /// `stage` has done `done` of `total` units. `detail` describes the latest figures; it is a
    /// function so that skipped updates cost nothing.
    fn update(&self, _stage: &str, _done: u64, _total: u64, _detail: &dyn Fn() -> String) {}
}

/// Discards all news.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {}

/// Passes on what looks like a mistake in a user's input.
pub fn warn(progress: &dyn Progress, warnings: &[String]) {
    warnings.iter().for_each(|warning| progress.note(&format!("warning: {warning}")));
}
