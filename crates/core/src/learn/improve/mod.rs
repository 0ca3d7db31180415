//! `improve`: training a network on its own play. docs/risk-networks.md gives the method.

mod games;
mod job;
#[cfg(feature = "wgpu")]
mod on_gpu;
mod preset;
mod self_play;
mod settings;
mod temporal;
mod walkers;

pub(super) use games::Games;
pub(crate) use preset::{PRESET_SETTINGS, Presets, improve_with_a_preset};
pub(crate) use self_play::backup_error;
pub use settings::{ImproveSettings, Learner};
pub(super) use walkers::Walk;

use std::{path::PathBuf, time::Duration};

use self::job::{Job, open_starts};
use super::{
    Trained,
    task::TaskContext,
    trial::{self, Pace},
};
use crate::{Destination, Progress, Result, Silent, device::Device, game::Rules};

/// Trains a network by self-play, and writes `model.safetensors` and `metrics.jsonl` in `out`.
/// Games start from the boards of the datasets at `data`, if there are any.
///
/// The settings are taken as they are on any device; [`ImproveSettings::for_gpu`] has those that
/// fill a card. If it is stopped, the same call goes on from the last checkpoint.
pub fn improve(
    data: &[PathBuf],
    settings: &ImproveSettings,
    rules: Rules,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let corpus = open_starts(data, rules, out, progress)?;
    Job::new(corpus.as_ref(), settings, rules, seed)?.run(device, out, progress)
}

/// Takes the steps of such a run, backups and all, for about `duration`, and keeps nothing.
pub(crate) fn time_self_play(
    settings: &ImproveSettings,
    rules: Rules,
    seed: u64,
    device: &Device,
    duration: Duration,
) -> Result<Pace> {
    let job = Job::new(None, settings, rules, seed)?;
    let asked = device.confirmed().with_engine(device.engine());
    let device = &trial::settle(&asked, &job.plan, &|context| job.task(context), &Silent)?;
    let context = TaskContext { device, batch_size: settings.batch_size, trial: false };
    device.run(|| trial::pace(&job.plan, job.task(context)?, context, duration))
}
