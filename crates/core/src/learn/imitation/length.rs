//! How a run's steps lie among its rows.

use super::TrainSettings;

/// Rows that do not fill an epoch's last batch are left out, so that shapes are fixed. They differ each epoch.
#[derive(Clone, Copy)]
pub(super) struct Length {
    pub batch_size: usize,
    pub steps_per_epoch: u64,
    pub steps: u64,
}

impl Length {
    pub fn of(settings: &TrainSettings, rows: u64) -> Self {
        let batch = rows.min(settings.recipe.batch_size as u64).max(1);
        let steps_per_epoch = (rows / batch).max(1);
        let by_epochs = steps_per_epoch.saturating_mul(settings.recipe.epochs);
        let steps = settings.samples_seen.map_or(by_epochs, |samples| samples.div_ceil(batch));
        Self { batch_size: batch as usize, steps_per_epoch, steps }
    }
}

/// The steps that come before `row`, where each epoch counts as all its `rows`.
pub(super) fn steps_before(row: u64, rows: u64, batch_size: usize) -> u64 {
    let (batch, each_epoch) = (batch_size as u64, rows / batch_size as u64);
    row / rows * each_epoch + (row % rows).div_ceil(batch).min(each_epoch)
}
