//! The stages of `bench` that train.

use std::{path::Path, time::Duration};

use super::{Bench, Timing, ensure, timed};
use crate::{
    Destination, Result, Silent,
    game::Rules,
    learn::{Recipe, TrainSettings, time_steps, train},
    network::Architecture,
    settings,
    text::percent,
};

/// The networks to train.
#[derive(clap::Args)]
pub(crate) struct Workloads {
    /// The networks of the train, steps and moves stages [default: mlp:256x2 cnn:32x2]
    #[arg(long, num_args = 1..)]
    arch: Vec<Architecture>,
    /// Their batch sizes [default: 1024 for an MLP, 256 for a CNN]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = settings::size)]
    batch_size: Vec<usize>,
}

impl Workloads {
    pub(super) fn architectures(&self) -> Result<Vec<Architecture>> {
        match self.arch.is_empty() {
            true => Ok(vec!["mlp:256x2".parse()?, "cnn:32x2".parse()?]),
            false => Ok(self.arch.clone()),
        }
    }

    /// Each network at each batch size, with its name.
    fn each(&self, epochs: u64) -> Result<Vec<(String, TrainSettings)>> {
        let mut all = Vec::new();
        for arch in self.architectures()? {
            let usual = [if arch.is_convolutional() { 256 } else { 1024 }];
            for &batch_size in
                if self.batch_size.is_empty() { &usual[..] } else { &self.batch_size }
            {
                let recipe = Recipe { epochs, batch_size, ..Default::default() };
                let settings =
                    TrainSettings { arch: Some(arch.clone()), recipe, ..Default::default() };
                settings.resolve(Rules::default())?;
                let name = match self.batch_size.is_empty() {
                    true => arch.to_string(),
                    false => format!("{arch}, batch {batch_size}"),
                };
                all.push((name, settings));
            }
        }
        Ok(all)
    }
}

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
                train(
                    std::slice::from_ref(&data),
                    &settings,
                    None,
                    self.seed,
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
