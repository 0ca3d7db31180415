//! `--lr auto`: a learning rate for each network, from short trials.

use serde::{Deserialize, Serialize};

use super::{entry::Entry, sweep::Sweep};
use crate::{
    Result,
    dataset::Split,
    device::Device,
    learn::{TrainSettings, loss_after_training},
    store::{self, Format},
};

pub(super) const RATES: &str = "rates";
const FORMAT: Format = Format { name: "minolab-rate-trials", version: 1 };
/// The most times that the usual rate is doubled or halved.
const REACH: i32 = 5;
/// A trial takes a fifth of the run's steps, within these bounds, but never more than the run.
const STEPS: (u64, u64) = (100, 2000);

#[derive(Default, Serialize, Deserialize)]
struct Trials {
    trials: Vec<Trial>,
}

#[derive(Serialize, Deserialize)]
struct Trial {
    lr: f32,
    /// `None` if it diverged.
    validation_loss: Option<f64>,
}

/// The file of `entry`'s trials, from the sweep's folder.
pub(super) fn file(entry: &Entry) -> String {
    format!("{RATES}/{}.json", entry.stem())
}

/// The best rate for `training`. Trials are kept as they end, and all seeds share them.
pub(super) fn choose(
    entry: &Entry,
    training: &TrainSettings,
    sweep: &Sweep,
    device: &Device,
) -> Result<f32> {
    let (path, progress) = (sweep.root.join(file(entry)), sweep.cache.progress);
    let mut kept: Trials = match store::read_json(&path, FORMAT) {
        Err(cause) if store::is_newer(&path, FORMAT) => return Err(cause),
        kept => kept.unwrap_or_default(),
    };
    let rows = training.train_rows.unwrap_or(sweep.corpus.rows(Split::Train));
    let whole = training.samples_seen.unwrap_or(rows * training.recipe.epochs);
    let batch = rows.min(training.recipe.batch_size as u64);
    let samples_seen = Some((whole / 5).clamp(STEPS.0 * batch, STEPS.1 * batch).min(whole));
    let loss = |lr: f32| {
        if let Some(trial) = kept.trials.iter().find(|trial| trial.lr == lr) {
            return Ok(trial.validation_loss);
        }
        let short = TrainSettings { lr: Some(lr), samples_seen, ..training.clone() };
        let loss = loss_after_training(sweep.corpus, &short, sweep.cache.seed, device, progress)?;
        let outcome = loss.map_or("diverged".into(), |loss| format!("validation loss {loss:.4}"));
        progress.note(&format!("trial of {} at rate {lr}: {outcome}", entry.network.arch));
        kept.trials.push(Trial { lr, validation_loss: loss });
        store::write_json(&path, FORMAT, &kept).map(|()| loss)
    };
    search(training.rate(), loss)?.ok_or_else(|| {
        let lowest = training.rate() * 2f32.powi(-REACH);
        let message = format!(
            "training diverged in every trial, down to a rate of {lowest}; give a lower --lr"
        );
        crate::Error::of_kind(crate::ErrorKind::Diverged, message, None)
    })
}

/// Halves or doubles `usual` for as long as the loss falls. `None` if every trial diverges.
fn search(usual: f32, mut loss: impl FnMut(f32) -> Result<Option<f64>>) -> Result<Option<f32>> {
    let mut best = (usual, loss(usual)?);
    for direction in [-1, 1] {
        for power in 1..=REACH {
            let rate = usual * 2f32.powi(direction * power);
            match (loss(rate)?, best.1) {
                (Some(found), lowest) if lowest.is_none_or(|lowest| found < lowest) => {
                    best = (rate, Some(found))
                }
                (None, None) => {}
                _ => break,
            }
        }
        if best.0 != usual || best.1.is_none() {
            break;
        }
    }
    Ok(best.1.map(|_| best.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_the_best_rate_on_either_side_and_below_those_that_diverge() {
        for (best, limit, expected, trials) in [
            (1.0, 99.0, Some(1.0), 3),
            (4.2, 99.0, Some(4.0), 5),
            (0.24, 99.0, Some(0.25), 4),
            (0.1, 0.3, Some(0.125), 5),
            (1e4, 1e9, Some(32.0), 7),
            (1.0, 0.0, None, 6),
        ] {
            let mut tried = 0;
            let found = search(1.0, |rate| {
                tried += 1;
                Ok((rate < limit).then(|| (f64::from(rate) / best).ln().abs()))
            });
            assert_eq!((found.unwrap(), tried), (expected, trials), "{best}");
        }
    }
}
