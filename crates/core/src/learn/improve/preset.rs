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
/// About how many times the backups large steps need for the same strength.
const COST: f64 = 2.5;

impl ImproveSettings {
    /// The defaults, but with steps that are large enough to fill a GPU. They work on any device.
    pub fn for_gpu() -> Self {
        Self::default().with_large_steps()
    }

    fn with_large_steps(&self) -> Self {
        Self {
            lr: 0.022,
            batch_size: 16_384,
            backups_per_step: LARGE_STEP,
            buffer: 160_000,
            averaging: 1.0,
            boards: Some(3 * LARGE_STEP),
            ..self.clone()
        }
    }
}

/// [`improve`](super::improve), for `settings` that leave every one of [`PRESET_SETTINGS`] alone. A
/// run that is already in `out` keeps its steps. A new one takes large steps if a GPU gains by them.
pub(crate) fn improve_with_either_preset(
    data: &[PathBuf],
    settings: &ImproveSettings,
    rules: Rules,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let (corpus, large_steps) =
        (open_starts(data, rules, out, progress)?, settings.with_large_steps());
    let job = |settings| Job::new(corpus.as_ref(), settings, rules, seed);
    let (small, large) = (job(settings)?, job(&large_steps)?);
    // `--force` keeps a run that has the same settings, and replaces any other.
    let same = |job: &Job| out.holds(&Lineage::identity(&job.plan.model));
    let earlier = out.earlier_settings().filter(|_| !out.force || same(&small) || same(&large));

    let mut device = device.for_network(&small.plan.model.blueprint)?;
    let is_large = match earlier {
        Some(earlier) => earlier["improve"]["backups_per_step"] == LARGE_STEP,
        None if !device.has_gpu_kernels() => false,
        None if settings.backups < LEAST_BACKUPS => {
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
        progress.note(&format!("taking --preset gpu: {} backups a step", whole(LARGE_STEP as u64)));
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
            assert!(*value == large[name] || PRESET_SETTINGS.contains(&name.as_str()), "{name}");
        }
    }
}
