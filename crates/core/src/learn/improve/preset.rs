//! Small steps for a CPU and large ones for a GPU, and which of them a run takes.

use std::path::PathBuf;

use super::{
    ImproveSettings,
    job::{Job, open_starts},
    settings::LARGE_STEP,
};
use crate::{
    Destination, Progress, Result,
    device::Device,
    game::Rules,
    learn::{Lineage, Trained, task::TaskContext, trial},
    text::whole,
};

/// The settings that depend on one another, and so make up a preset.
pub(crate) const PRESET_SETTINGS: [&str; 6] =
    ["lr", "batch_size", "backups_per_step", "buffer", "averaging", "boards"];
/// With fewer backups, large steps are too few to learn from.
const LEAST_BACKUPS: u64 = 2_000_000;
/// How many times the backups of small steps the large ones take by default, to be no weaker.
const COST: f64 = 1.5;

impl ImproveSettings {
    /// The defaults, but with steps that are large enough to fill a GPU, and with the backups that
    /// those need for the same strength. They work on any device.
    pub fn for_gpu() -> Self {
        Self::default().with_large_steps()
    }

    pub(crate) fn with_large_steps(self) -> Self {
        Self {
            backups: (COST * self.backups as f64) as u64,
            lr: 2.0 * self.lr,
            batch_size: 4 * LARGE_STEP,
            backups_per_step: LARGE_STEP,
            buffer: 50_000,
            averaging: 0.2,
            boards: Some(2 * LARGE_STEP),
            ..self
        }
    }
}

/// What a user's flags make of each preset.
pub(crate) struct Presets {
    /// `None` if the user asked for the other.
    pub cpu: Option<ImproveSettings>,
    pub gpu: ImproveSettings,
    /// Of `gpu` as it was when the run in the folder began, if that differs.
    pub begun: Option<ImproveSettings>,
}

/// [`improve`](super::improve), with one of `presets`. A run that is already in `out` keeps its own.
/// A new one takes large steps if a GPU gains by them.
pub(crate) fn improve_with_a_preset(
    data: &[PathBuf],
    presets: &Presets,
    rules: Rules,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let corpus = open_starts(data, rules, out, progress)?;
    let job = |settings| Job::new(corpus.as_ref(), settings, rules, seed);
    // `--force` keeps a run that has the same settings, and replaces any other.
    let same = |job: &Job| out.holds(&Lineage::identity(&job.plan.model));
    if let Some(begun) = presets.begun.as_ref().and_then(|own| job(own).ok()).filter(same) {
        return begun.run(device, out, progress);
    }
    let large = job(&presets.gpu)?;
    let Some(small) = presets.cpu.as_ref().map(job).transpose()? else {
        return large.run(device, out, progress);
    };
    let earlier = out.earlier_settings().filter(|_| !out.force || same(&small) || same(&large));

    let mut device = device.for_network(&small.plan.model.blueprint)?;
    let is_large = match earlier {
        Some(earlier) => earlier["improve"]["backups_per_step"].as_u64() >= Some(LARGE_STEP as u64),
        None if !device.has_gpu_kernels() => false,
        None if presets.gpu.backups < LEAST_BACKUPS => {
            progress.note(&format!(
                "taking --preset cpu: under {} backups are too few for a GPU's large steps",
                whole(LEAST_BACKUPS)
            ));
            false
        }
        None if device.provisional => {
            let task = |context: TaskContext| large.task(context);
            device = trial::settle_by(COST, &device, &large.plan, &task, progress)?;
            device.has_gpu_kernels()
        }
        None => true,
    };
    if is_large {
        let [all, each] = [presets.gpu.backups, LARGE_STEP as u64].map(whole);
        progress.note(&format!("taking --preset gpu: {all} backups, {each} in each step"));
    }
    if is_large { large } else { small }.run(&device, out, progress)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::to_json;

    #[test]
    fn the_presets_differ_only_in_the_listed_settings() {
        let [small, large] =
            [ImproveSettings::default(), ImproveSettings::for_gpu()].map(|all| to_json(&all));
        assert!(PRESET_SETTINGS.iter().all(|name| small.get(name).is_some()));
        for (name, value) in small.as_object().unwrap() {
            let may_differ = name == "backups" || PRESET_SETTINGS.contains(&name.as_str());
            assert!(*value == large[name] || may_differ, "{name}");
        }
    }
}
