//! One cell of a sweep: one network trained from one seed, and measured.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{CompareSettings, Sweep};
use crate::{
    Destination, Error, Result,
    dataset::{Agreement, Split},
    evaluate::Measurement,
    experiment::measured::{Cut, Gauge, trained_player},
    learn::{Device, TrainSettings, Trained, train_on},
    network::Blueprint,
    store::{self, Format},
};

pub(super) const CELLS: &str = "cells";
pub(super) const ALONE_FILE: &str = "alone.json";
const RESULT_FILE: &str = "result.json";
const FAILURE_FILE: &str = "failure.json";
const RESULT: Format = Format { name: "minolab-cell", version: 1 };
const FAILURE: Format = Format { name: "minolab-cell-failure", version: 1 };

pub(super) struct Cell<'a> {
    pub network: &'a Blueprint,
    pub seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CellResult {
    pub seed: u64,
    /// The training folder of the chosen learning rate, from the sweep's folder.
    pub model: PathBuf,
    pub lr: f32,
    pub training_seconds: f64,
    pub validation_loss: f64,
    pub test: Agreement,
    pub alone: Measurement,
    pub hybrids: Vec<HybridResult>,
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

impl Cell<'_> {
    pub fn name(&self) -> String {
        let Blueprint { arch, input, head, .. } = self.network;
        format!("{arch} {input} {head} seed {}", self.seed)
    }

    /// Its folder, from the sweep's.
    pub fn folder(&self) -> PathBuf {
        format!("{CELLS}/{}", self.name().replace([':', ',', ' '], "-")).into()
    }

    /// The files and the training folders that it writes, from the sweep's folder.
    pub fn writes(&self, settings: &CompareSettings) -> Vec<String> {
        let names = ([RESULT_FILE, FAILURE_FILE, ALONE_FILE].map(String::from).into_iter())
            .chain(settings.cuts().into_iter().map(Cut::file))
            .chain(
                settings.trainings(self.network).iter().map(training_folder).collect::<Vec<_>>(),
            );
        names.map(|name| format!("{}/{name}", self.folder().display())).collect()
    }

    pub fn result(&self, root: &Path) -> Result<Option<CellResult>> {
        let path = root.join(self.folder()).join(RESULT_FILE);
        path.exists().then(|| store::read_json(&path, RESULT)).transpose()
    }

    pub fn failure(&self, root: &Path) -> Option<Failure> {
        store::read_json(&root.join(self.folder()).join(FAILURE_FILE), FAILURE).ok()
    }

    /// Does the cell's work, and records its result or its failure.
    pub fn run(&self, sweep: &Sweep, device: &Device) -> Result<()> {
        let folder = sweep.root.join(self.folder());
        match self.work(sweep, device) {
            Ok(result) => {
                store::remove(&folder.join(FAILURE_FILE))?;
                store::write_json(&folder.join(RESULT_FILE), RESULT, &result)
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                sweep.progress.note(&format!("{} failed: {error}", self.name()));
                store::write_json(
                    &folder.join(FAILURE_FILE),
                    FAILURE,
                    &Failure { cell: self.name(), error: error.to_string() },
                )
            }
        }
    }

    fn work(&self, sweep: &Sweep, device: &Device) -> Result<CellResult> {
        let (lr, model, trained) = self.train(sweep, device)?;
        let network = trained_player(&sweep.root.join(&model), device)?;
        // Each seed meets other games, so that the spread between seeds holds the error of measuring.
        let gauge = Gauge { seed: self.seed, ..sweep.gauge };
        let kept = |file: &str| sweep.root.join(self.folder()).join(file);
        let name = model.display().to_string();
        let hybrid = |cut: Cut| {
            let agent = cut.hybrid(&network, sweep.reranker.agent.clone());
            Ok(HybridResult {
                cut,
                result: gauge.measure(&kept(&cut.file()), &format!("{name},{cut}"), &agent)?,
            })
        };
        Ok(CellResult {
            seed: self.seed,
            lr,
            training_seconds: trained.seconds,
            validation_loss: validation_loss(&trained),
            test: sweep.corpus.agreement(Split::Test, &*network, sweep.settings.train.labels)?,
            alone: gauge.measure(&kept(ALONE_FILE), &name, &*network)?,
            hybrids: sweep.settings.cuts().into_iter().map(hybrid).collect::<Result<_>>()?,
            model,
        })
    }

    /// Trains at each learning rate, and returns the best. It fails only if they all do.
    fn train(&self, sweep: &Sweep, device: &Device) -> Result<(f32, PathBuf, Trained)> {
        let mut outcomes = Vec::new();
        for training in sweep.settings.trainings(self.network) {
            let folder = self.folder().join(training_folder(&training));
            let outcome = train_on(
                sweep.corpus,
                &training,
                self.seed,
                device,
                &Destination::nested(sweep.root.join(&folder)),
                sweep.progress,
            );
            store::cancel::check()?;
            outcomes.push(outcome.map(|trained| (training.rate(), folder, trained)));
        }
        let loss = |outcome: &Result<(f32, PathBuf, Trained)>| {
            outcome.as_ref().map_or(f64::INFINITY, |(.., trained)| validation_loss(trained))
        };
        outcomes
            .into_iter()
            .min_by(|a, b| loss(a).total_cmp(&loss(b)))
            .expect("there is always a learning rate")
    }
}

fn training_folder(training: &TrainSettings) -> String {
    format!("lr-{:e}", training.rate())
}

fn validation_loss(trained: &Trained) -> f64 {
    trained.best.get("validation_loss").and_then(|loss| loss.as_f64()).unwrap_or(f64::MAX)
}
