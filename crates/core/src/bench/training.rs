//! The stages of `bench` that train.

use std::{path::Path, time::Duration};

use super::{
    Bench, Timing,
    harness::{ensure, timed},
};
use crate::{
    Destination, Result, Silent,
    dataset::Corpus,
    learn::{TrainJob, TrainSettings, time_steps},
    network::Architecture,
    text::percent,
};

impl Bench<'_> {
    /// One epoch, timed from opening the files to the written model.
    pub(super) fn train(&self, scratch: &Path) -> Result<Vec<Timing>> {
        let time = |(number, (name, settings)): (usize, (String, TrainSettings))| {
            let (data, threads) =
                (scratch.join(format!("train-{number}")), rayon::current_num_threads());
            let batch_size = settings.recipe.batch_size;
            let samples =
                if settings.arch.iter().any(Architecture::is_convolutional) { 25e3 } else { 1e6 };
            self.dataset(&data, self.scaled(samples).max(20 * batch_size as u64))?;
            let out = Destination::new(data.join("model"));
            let (trained, seconds) = timed(threads, || {
                let corpus = Corpus::open(std::slice::from_ref(&data), Default::default())?;
                corpus.verify()?;
                TrainJob::new(&corpus, |_| settings.clone(), self.seed, &out)?.run(
                    self.device,
                    &out,
                    &Silent,
                )
            })?;
            // A random placement agrees about 6% of the time.
            let agreement = trained.validation_agreement.unwrap_or_default();
            Ok(Timing {
                name: format!("train {name}"),
                threads,
                per_second: trained.steps as f64 * batch_size as f64 / seconds,
                unit: "samples",
                check: ensure(
                    agreement > 0.09,
                    format!("it learns: {} agreement", percent(agreement)),
                )?,
                traffic: trained.traffic,
                profile: None,
            })
        };
        self.workloads.each(1)?.into_iter().enumerate().map(time).collect()
    }

    /// Gradient steps alone, with the rows loaded and the kernels compiled.
    pub(super) fn steps(&self, scratch: &Path) -> Result<Vec<Timing>> {
        let workloads = self.workloads.each(10_000)?;
        let largest = workloads.iter().map(|(_, settings)| settings.recipe.batch_size).max();
        let corpus = self.dataset(
            &scratch.join("steps"),
            self.scaled(1e6).max(2 * largest.unwrap_or(0) as u64),
        )?;
        let time = |(name, mut settings): (String, TrainSettings)| {
            // The few steps that are taken should learn, and not be lost in a warm-up.
            (settings.recipe.schedule, settings.lr) =
                (crate::learn::Schedule::Constant, Some(1e-4));
            let duration = Duration::from_secs_f64(2.0 * self.scale);
            let pace = time_steps(&corpus, &settings, self.seed, self.device, duration)?;
            let (first, mean) = pace.losses;
            Ok(Timing {
                name: format!("steps {name}"),
                threads: rayon::current_num_threads(),
                per_second: pace.samples_per_second,
                unit: "samples",
                check: ensure(
                    mean.is_finite(),
                    format!("the gradient equals its twin's; loss {first:.2}, then {mean:.2}"),
                )?,
                traffic: pace.traffic,
                profile: pace.profile,
            })
        };
        workloads.into_iter().map(time).collect()
    }
}
