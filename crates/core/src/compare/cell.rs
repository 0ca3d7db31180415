//! One cell of a sweep: one network trained from one seed, and measured.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{CompareSettings, distinct::distinct, entry::Entry, rate, sweep::Sweep};
use crate::{
    Destination, Error, Result,
    agent::Player,
    dataset::{Agreement, Split},
    device::Device,
    evaluate::{EvalSettings, Measurement, Method},
    learn::{Lineage, TrainJob, TrainSettings, Trained, UNSEEN_SAMPLE, samples_in},
    measured::{Cut, MeasurementCache, trained_player},
    network::Model,
    store::{self, CELL_RESULT, CELL_RESULT_FILE, Format},
};

pub(super) const CELLS: &str = "cells";
pub(super) const ALONE_FILE: &str = "alone.json";
pub(super) const HPARAMS_FILE: &str = "hparams/events.out.tfevents.0.minolab";
const FAILURE_FILE: &str = "failure.json";
const LENGTH_FILE: &str = "length.json";
const FAILURE: Format = Format { name: "minolab-cell-failure", version: 1 };
const LENGTH: Format = Format { name: "minolab-cell-length", version: 1 };

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub entry: &'a Entry,
    pub seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CellResult {
    pub seed: u64,
    #[serde(flatten)]
    pub training: Training,
    pub alone: Measurement,
    pub hybrids: Vec<HybridResult>,
    /// What the latest command asked of its measurements, if that was recorded.
    pub eval: Option<EvalSettings>,
    /// That of the model which all this describes, if it was recorded.
    pub fingerprint: Option<String>,
}

/// Whether it is an estimate with no plain play behind it, which may have missed a flaw.
fn is_unchecked_estimate(measured: &Measurement) -> bool {
    measured.method != Method::Play && measured.plain_lines.is_none()
}

impl CellResult {
    /// Those of its hybrids, and then its own.
    pub(super) fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.hybrids.iter().map(|hybrid| &hybrid.result).chain([&self.alone])
    }

    /// Whether it describes the model that its folder now holds, or that has been tidied away.
    pub(super) fn is_current(&self, root: &Path) -> bool {
        let folder = root.join(&self.training.model);
        Model::read(&folder).ok().is_none_or(|model| match &self.fingerprint {
            Some(fingerprint) => *fingerprint == model.fingerprint(),
            None => Destination::new(folder).holds(&Lineage::identity(&model)),
        })
    }
}

/// The run that made a cell's model. What is optional may not have been recorded.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Training {
    /// The training folder of the chosen learning rate, from the sweep's folder.
    pub model: PathBuf,
    pub lr: f32,
    pub training_seconds: f64,
    /// The part of that time which went to gradient steps.
    pub step_seconds: Option<f64>,
    pub samples_seen: Option<u64>,
    /// Whether the reader of its records stopped it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    pub validation_loss: f64,
    pub test: Agreement,
    /// On a sample of those test rows whose positions no training row has.
    pub unseen_agreement: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HybridResult {
    #[serde(flatten)]
    pub cut: Cut,
    pub result: Measurement,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub cell: String,
    pub error: String,
}

/// What fits in a cell's time. It is found once, so that the cell can resume.
#[derive(Serialize, Deserialize)]
struct TimedLength {
    samples: u64,
}

impl<'a> Cell<'a> {
    /// `entry`'s cells, with seeds that count up from `first`.
    pub fn of(entry: &'a Entry, first: u64, seeds: usize) -> impl Iterator<Item = Self> {
        (0..seeds as u64).map(move |offset| Self { entry, seed: first.wrapping_add(offset) })
    }

    pub fn name(&self) -> String {
        format!("{} seed {}", self.entry.name(), self.seed)
    }

    /// Its folder, from the sweep's.
    pub fn folder(&self) -> PathBuf {
        format!("{CELLS}/{}-seed-{}", self.entry.stem(), self.seed).into()
    }

    /// The files and the training folders that it writes, from the sweep's folder.
    pub fn writes(&self, settings: &CompareSettings, defaults: &TrainSettings) -> Vec<String> {
        let folder = |lr| match settings.has_auto_rate() {
            true => "lr-#".into(),
            false => training_folder(&self.entry.training(settings, defaults, lr)),
        };
        let names = ([CELL_RESULT_FILE, FAILURE_FILE, ALONE_FILE, HPARAMS_FILE].into_iter())
            .chain(self.entry.length.seconds().map(|_| LENGTH_FILE))
            .map(String::from)
            .chain(settings.cuts().into_iter().map(Cut::file))
            .chain(settings.rates().into_iter().map(folder));
        (names.map(|name| format!("{}/{name}", self.folder().display())))
            .chain(settings.has_auto_rate().then(|| rate::file(self.entry)))
            .collect()
    }

    pub fn result(&self, root: &Path) -> Result<Option<CellResult>> {
        let path = root.join(self.folder()).join(CELL_RESULT_FILE);
        path.exists().then(|| store::read_json(&path, CELL_RESULT)).transpose()
    }

    pub fn failure(&self, root: &Path) -> Option<Failure> {
        store::read_json(&root.join(self.folder()).join(FAILURE_FILE), FAILURE).ok()
    }

    /// Whether it has been measured in all the ways that the present command asks.
    pub fn is_finished(&self, sweep: &Sweep) -> bool {
        let Ok(Some(result)) = self.result(sweep.root) else { return false };
        let will_do = |measured: &Measurement| {
            !is_unchecked_estimate(measured) && sweep.cache.accepts(measured, result.eval.as_ref())
        };
        let has =
            |cut| result.hybrids.iter().any(|hybrid| hybrid.cut == cut && will_do(&hybrid.result));
        will_do(&result.alone)
            && result.is_current(sweep.root)
            && sweep.settings.cuts().into_iter().all(has)
            && self.failure(sweep.root).is_none()
    }

    /// Whether its result holds an estimate with no plain play behind it, and no new one has failed.
    pub fn has_unchecked_estimate(&self, sweep: &Sweep) -> bool {
        let Ok(Some(result)) = self.result(sweep.root) else { return false };
        result.measurements().any(is_unchecked_estimate) && self.failure(sweep.root).is_none()
    }

    /// Does the cell's work, and records its result or its failure.
    pub fn run(&self, sweep: &Sweep, device: &Device) -> Result<()> {
        let folder = sweep.root.join(self.folder());
        let progress = sweep.cache.progress;
        let own = Sweep { corpus: sweep.sources.data(self.entry.change("data")), ..*sweep };
        match self.entry.device(device, progress).and_then(|device| self.work(&own, &device)) {
            Ok(result) => {
                store::remove(&folder.join(FAILURE_FILE))?;
                store::write_json(&folder.join(CELL_RESULT_FILE), CELL_RESULT, &result)
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                store::cancel::check()?;
                let failure = Failure { cell: self.name(), error: error.to_string() };
                progress.failed(&failure.cell, &error);
                progress.note(&format!("{} failed: {error}", failure.cell));
                store::write_json(&folder.join(FAILURE_FILE), FAILURE, &failure)
            }
        }
    }

    fn work(&self, sweep: &Sweep, device: &Device) -> Result<CellResult> {
        let folder = sweep.root.join(self.folder());
        let earlier =
            self.result(sweep.root).ok().flatten().filter(|_| Model::read(&folder).is_ok());
        let (mut training, mut hybrids) = match earlier {
            Some(earlier) => (earlier.training, earlier.hybrids),
            None => (self.train(sweep, device)?, Vec::new()),
        };
        let name = training.model.display().to_string();
        let network = trained_player(&name, &sweep.root.join(&training.model), device)?;
        (training.test, training.unseen_agreement) = self.test(&network, sweep)?;
        // Each seed meets other games, so that the spread between seeds holds the error of measuring.
        let cache = MeasurementCache { seed: self.seed, ..sweep.cache };
        let alone = cache.measure(&folder.join(ALONE_FILE), &network)?;
        // Hybrids that earlier commands asked for are kept up to the same standard.
        let cuts =
            distinct(hybrids.drain(..).map(|hybrid| hybrid.cut).chain(sweep.settings.cuts()));
        for cut in cuts {
            let hybrid = cut.hybrid(&format!("{name},{cut}"), &network, sweep.reranker);
            let result = cache.measure(&folder.join(cut.file()), &hybrid)?;
            hybrids.push(HybridResult { cut, result });
        }
        let (eval, fingerprint) = (Some(cache.settings.clone()), Some(network.fingerprint));
        Ok(CellResult { seed: self.seed, training, alone, hybrids, eval, fingerprint })
    }

    /// The agreement on the test split, and on those of its positions that training never showed.
    fn test(&self, network: &Player, sweep: &Sweep) -> Result<(Agreement, Option<f64>)> {
        let (corpus, labels) = (sweep.corpus, sweep.settings.train.labels);
        let used = self.entry.train_rows.map(|rows| corpus.with_training_rows(rows)).transpose()?;
        let unseen = used.as_ref().unwrap_or(corpus).overlap(Split::Test, UNSEEN_SAMPLE)?.unseen;
        let unseen = Agreement::over(&unseen, corpus.rules, &**network, labels)?;
        let all = corpus.agreement(Split::Test, &**network, labels)?;
        Ok((all, (unseen.rows > 0).then_some(unseen.top1)))
    }

    /// All but the figures on the test split.
    fn train(&self, sweep: &Sweep, device: &Device) -> Result<Training> {
        let (settings, trained) = self.train_at_best_rate(sweep, device)?;
        let model = self.folder().join(training_folder(&settings));
        let rows = settings.train_rows.unwrap_or(sweep.corpus.rows(Split::Train));
        let samples = trained.steps * rows.min(settings.recipe.batch_size as u64);
        Ok(Training {
            model,
            lr: settings.rate(),
            training_seconds: trained.seconds,
            step_seconds: Some(samples as f64 / trained.samples_per_second),
            samples_seen: Some(samples),
            stopped: trained.stopped,
            validation_loss: validation_loss(&trained),
            test: Agreement::default(),
            unseen_agreement: None,
        })
    }

    /// Trains at each learning rate, and returns the best. It fails only if they all do.
    fn train_at_best_rate(
        &self,
        sweep: &Sweep,
        device: &Device,
    ) -> Result<(TrainSettings, Trained)> {
        let mut usual = self.entry.training(sweep.settings, sweep.defaults, None);
        if let Some(seconds) = self.entry.length.seconds() {
            usual.samples_seen = Some(self.samples_in(seconds, &usual, sweep, device)?);
        }
        let folder = sweep.root.join(self.folder());
        let train = |lr: Option<f32>| {
            let settings = TrainSettings { lr: lr.or(usual.lr), ..usual.clone() };
            let out = Destination::nested(folder.join(training_folder(&settings)));
            let job = TrainJob::new(sweep.corpus, |_| settings.clone(), self.seed, &out)?;
            let trained = job.run(device, &out, sweep.cache.progress)?;
            Ok::<_, Error>((settings, trained))
        };
        if sweep.settings.has_auto_rate() {
            let chosen = rate::choose(self.entry, &usual, sweep, device)?;
            // A rate that survives a short trial may not survive a long run.
            return train(Some(chosen)).or_else(|error| match error.kind() {
                crate::ErrorKind::Diverged => train(Some(chosen / 4.0)),
                _ => Err(error),
            });
        }
        let mut outcomes = Vec::new();
        for lr in sweep.settings.rates() {
            outcomes.push(train(lr));
            store::cancel::check()?;
        }
        let loss = |outcome: &Result<(_, Trained)>| {
            outcome.as_ref().map_or(f64::INFINITY, |(_, trained)| validation_loss(trained))
        };
        let best = outcomes.into_iter().min_by(|a, b| loss(a).total_cmp(&loss(b)));
        best.expect("there is always a learning rate")
    }

    fn samples_in(
        &self,
        seconds: f64,
        training: &TrainSettings,
        sweep: &Sweep,
        device: &Device,
    ) -> Result<u64> {
        let path = sweep.root.join(self.folder()).join(LENGTH_FILE);
        if path.exists() {
            return store::read_json(&path, LENGTH).map(|TimedLength { samples }| samples);
        }
        let samples = samples_in(seconds, sweep.corpus, training, device, sweep.cache.progress)?;
        store::write_json(&path, LENGTH, &TimedLength { samples }).map(|()| samples)
    }
}

fn training_folder(training: &TrainSettings) -> String {
    format!("lr-{:e}", training.rate())
}

fn validation_loss(trained: &Trained) -> f64 {
    trained.best.get("validation_loss").and_then(|loss| loss.as_f64()).unwrap_or(f64::MAX)
}
