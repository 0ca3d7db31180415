//! `train`: teaching a network a dataset's labels.

use std::{borrow::Cow, ops::Range, path::PathBuf};

use rand::RngExt;
use serde_json::{Value, json};

use super::{
    Device, Lineage, Mirror, Recipe, Record, TrainSettings, Trained,
    batch::{Batches, Content, MIRRORED},
    cadence, continuing,
    engine::Engine,
    memory, metrics,
    optimizer::Descent,
    recipe::Defaults,
    task::{Review, Task, TaskContext},
    train_settings::PLAIN_ARCH,
    trainer::{self, Plan},
    validation::{self, Validation},
};
use crate::{
    Destination, Progress, Result,
    dataset::{Agreement, Corpus, Example, Overlap, Shuffler, Split},
    game::{Purpose, Rules},
    network::{Blueprint, FirstWeights, Model},
    store,
    text::percent,
};

/// The most reviews in a run that counts samples, whose epochs may be very short.
const REVIEWS: u64 = 50;
/// The most steps, and the most samples, that a wgpu device is given at once.
const BLOCK_STEPS: u64 = 256;
const BLOCK_SAMPLES: u64 = 1 << 22;
/// The most held-out rows that are searched for among the training rows.
pub(crate) const UNSEEN_SAMPLE: u64 = 20_000;
/// The bytes of rows that a trial loads.
const TRIAL_BYTES: u64 = 20_000_000;

/// Trains a network on the datasets at `data`, and writes `model.safetensors` and `metrics.jsonl`
/// in `out`. `rules` default to the datasets'.
///
/// If it is stopped, the same call goes on from the last checkpoint.
pub fn train(
    data: &[PathBuf],
    settings: &TrainSettings,
    rules: Option<Rules>,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let shape = (rules.map(Rules::height), rules.map(Rules::overflow));
    let corpus = Corpus::open_for_run(data, shape, out)?;
    corpus.warn(progress);
    corpus.verify()?;
    train_on(&corpus, settings, seed, device, out, progress)
}

/// [`train`], on data that has been opened and verified.
pub(crate) fn train_on(
    corpus: &Corpus,
    settings: &TrainSettings,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let earlier = out.earlier_settings().unwrap_or_default();
    let mut plan = match begun_plan(corpus, settings, seed, &earlier, out)? {
        Some(plan) => plan,
        None => plan(corpus, settings, Defaults::Present, seed)?,
    };
    corpus.check_before_replacing(out)?;
    let rows = rows_used(corpus, settings)?;
    let Overlap { unseen, footprint } = rows.overlap(Split::Validation, UNSEEN_SAMPLE)?;
    Lineage::add_footprint(&mut plan.model, footprint);
    let task = |context: TaskContext| {
        let task = Imitation::new(&rows, &plan, &settings.recipe, seed, context);
        Ok(Imitation { unseen: &unseen, ..task })
    };
    trainer::run(&plan, task, device, out, progress)
}

/// The plan of the run in `out`, with the defaults that it was begun with, if `settings` describe it.
/// If they do not and it may not be replaced, the plan that the refusal should be about.
fn begun_plan(
    corpus: &Corpus,
    settings: &TrainSettings,
    seed: u64,
    earlier: &Value,
    out: &Destination,
) -> Result<Option<Plan>> {
    if earlier["train"].is_null() {
        return Ok(None);
    }
    let mut settings = settings.clone();
    if settings.from.is_none() && earlier["train"]["arch"] == PLAIN_ARCH {
        settings.arch = Some(settings.arch.map_or(PLAIN_ARCH.parse(), Ok)?);
    }
    let mut plan = plan(corpus, &settings, Defaults::of(&earlier["train"]), seed)?;
    // Version 0.1.0 recorded `false` where only some datasets were mirrored.
    if earlier["mirrored"] == false && plan.model.provenance["mirrored"].is_array() {
        plan.model.provenance["mirrored"] = false.into();
    }
    let identity = Lineage::identity(&plan.model);
    if store::check_identity(&out.path, earlier, &identity).is_ok() {
        return Ok(Some(plan));
    } else if out.force {
        return Ok(None);
    }
    continuing::refuse_longer(&out.path, earlier, &identity).map(|()| Some(plan))
}

/// `corpus`, less the training rows that `settings` leave out.
pub(super) fn rows_used<'a>(
    corpus: &'a Corpus,
    settings: &TrainSettings,
) -> Result<Cow<'a, Corpus>> {
    let fewer = settings.train_rows.map(|rows| corpus.with_training_rows(rows)).transpose()?;
    Ok(fewer.map_or(Cow::Borrowed(corpus), Cow::Owned))
}

pub(super) fn plan(
    corpus: &Corpus,
    settings: &TrainSettings,
    defaults: Defaults,
    seed: u64,
) -> Result<Plan> {
    let (blueprint, from) = settings.resolve(corpus.rules)?;
    let recipe = &settings.recipe;
    corpus.need(Split::Train).and(corpus.need(Split::Validation))?;
    let resolved = TrainSettings {
        arch: Some(blueprint.arch.clone()),
        input: Some(blueprint.input),
        head: Some(blueprint.head),
        from: from.as_ref().map(Model::fingerprint),
        ..settings.clone()
    }
    .into_recorded(defaults);
    let scaling = resolved.recipe.init.unwrap_or(FirstWeights::He);
    memory::check(&blueprint, recipe.batch_size)?;
    let mut model = Model::untrained(blueprint.clone(), scaling, seed);
    if let Some(from) = &from {
        model.parameters = from.parameters_for(&blueprint)?;
    }
    let mirrors =
        |symmetric| recipe.mirror == Mirror::On || (recipe.mirror == Mirror::Auto && symmetric);
    let mirrors: Vec<_> = corpus.symmetries().into_iter().map(mirrors).collect();
    let mixed = mirrors.contains(&!mirrors[0]).then_some(&mirrors[..]);
    let mirrored = mixed.map_or(json!(mirrors[0]), |each| json!(each));
    model.provenance = json!({ "rules": corpus.rules, "seed": seed, "data": corpus.fingerprint(), "mirrored": mirrored, "train": store::to_json(&resolved) });
    Lineage::new(Some(corpus), settings.from.as_deref().zip(from.as_ref()))
        .mirroring(mixed.unwrap_or_default())
        .add_to(&mut model);

    // Rows that do not fill a last batch are left out, so that shapes are fixed. They differ each epoch.
    let rows = rows_used(corpus, settings)?.rows(Split::Train);
    let batch_size = recipe.batch_size.min(rows as usize);
    let steps_per_epoch = rows / batch_size as u64;
    let (steps, review_every) = match settings.samples_seen {
        None => (steps_per_epoch * recipe.epochs, steps_per_epoch),
        Some(samples) => {
            let steps = samples.div_ceil(batch_size as u64);
            (steps, steps.div_ceil(REVIEWS).next_multiple_of(steps_per_epoch))
        }
    };
    let Recipe { optimizer, schedule, momentum, weight_decay, patience, .. } = *recipe;
    let (rate, clip_norm) = (resolved.rate(), resolved.recipe.clip_norm.filter(|&norm| norm > 0.0));
    let descent =
        Descent { optimizer, schedule, rate, later_share: 1.0, momentum, weight_decay, clip_norm };
    Ok(Plan {
        command: "train",
        model,
        reads: trainer::files_read(Some(corpus), settings.from.as_deref()),
        descent,
        steps,
        batch_size,
        review_every,
        patience,
    })
}

pub(super) struct Imitation<'a> {
    corpus: &'a Corpus,
    shuffler: Shuffler<&'a Corpus>,
    validation: Validation<'a>,
    blueprint: &'a Blueprint,
    recipe: &'a Recipe,
    device: Device,
    seed: u64,
    batch_size: usize,
    steps_per_epoch: u64,
    supply: Supply,
    /// The validation rows behind the figures between reviews.
    sample_rows: u64,
    /// Validation rows whose positions no training row has.
    unseen: &'a [Example],
}

/// How rows reach the engine.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    Encoded,
    /// All go to the device with the first batches.
    Resident {
        sent: bool,
    },
    /// Each block of steps brings its own, which take at most `bytes`.
    Streamed {
        bytes: u64,
    },
}

impl<'a> Imitation<'a> {
    pub fn new(
        corpus: &'a Corpus,
        plan: &'a Plan,
        recipe: &'a Recipe,
        seed: u64,
        TaskContext { device, batch_size, trial }: TaskContext,
    ) -> Self {
        let limit = recipe.memory_limit.min(if trial { TRIAL_BYTES } else { u64::MAX });
        let (shuffler, rows) = (Shuffler::new(corpus, seed, limit), corpus.rows(Split::Train));
        let supply = match device.largest_buffer().map(|bytes| limit.min(bytes as u64)) {
            None => Supply::Encoded,
            Some(room)
                if shuffler.is_whole() && rows * corpus.packed_row_bytes() as u64 <= room =>
            {
                Supply::Resident { sent: false }
            }
            // One block runs while the next is gathered, beside the shuffler's own rows.
            Some(room) => Supply::Streamed { bytes: room / 8 },
        };
        Self {
            corpus,
            shuffler,
            validation: Validation::new(corpus, recipe),
            blueprint: &plan.model.blueprint,
            recipe,
            device: device.clone(),
            seed,
            batch_size,
            steps_per_epoch: rows / batch_size as u64,
            supply,
            sample_rows: cadence::sample_rows(plan),
            unseen: &[],
        }
    }

    /// A step's epoch, and its place among that epoch's rows.
    fn rows_of(&self, step: u64) -> (u64, Range<u64>) {
        let start = step % self.steps_per_epoch * self.batch_size as u64;
        (step / self.steps_per_epoch, start..start + self.batch_size as u64)
    }

    /// Says in turn whether each sample of `step` is mirrored, given whether its teacher is symmetric.
    fn flipper(&self, step: u64) -> impl FnMut(bool) -> bool + use<> {
        let (mut generator, mirror) = (Purpose::Mirror.stream(self.seed, step), self.recipe.mirror);
        move |symmetric| {
            generator.random::<bool>()
                && (mirror == Mirror::On || (mirror == Mirror::Auto && symmetric))
        }
    }

    fn raw_batches(&mut self, first: u64, most: u64) -> Result<Batches> {
        let (labels, mut samples) = (self.recipe.labels, BLOCK_SAMPLES);
        let mut gathered = None;
        if let Supply::Streamed { bytes } = self.supply {
            samples = samples.min(bytes / self.corpus.packed_row_bytes() as u64);
            gathered = Some(self.corpus.packed(labels));
        }
        let steps = (samples / self.batch_size as u64).clamp(1, BLOCK_STEPS).min(most);
        let mut picks = Vec::with_capacity(steps as usize * self.batch_size);
        for step in first..first + steps {
            let ((epoch, rows), mut flips) = (self.rows_of(step), self.flipper(step));
            let numbers = match &mut gathered {
                Some(gathered) => self.shuffler.gather(epoch, rows, gathered)?,
                None => self.shuffler.numbers(epoch, rows),
            };
            let pick = |(number, symmetric)| number | (MIRRORED * u32::from(flips(symmetric)));
            picks.extend(numbers.into_iter().map(pick));
        }
        if self.supply == (Supply::Resident { sent: false }) {
            (gathered, self.supply) =
                (Some(self.shuffler.pack_whole(labels)?), Supply::Resident { sent: true });
        }
        Ok(Batches {
            steps,
            samples: self.batch_size,
            content: Content::Raw { rows: gathered, picks },
        })
    }
}

impl Task for Imitation<'_> {
    fn batches(&mut self, step: u64, most: u64) -> Result<Batches> {
        if self.supply != Supply::Encoded {
            return self.raw_batches(step, most);
        }
        let (epoch, rows) = self.rows_of(step);
        let examples = self.shuffler.examples(epoch, rows)?;
        let flips: Vec<_> =
            examples.iter().map(|example| example.symmetric).map(self.flipper(step)).collect();
        Ok(Batches::of_examples(self.blueprint, self.recipe.labels, &examples, &flips))
    }

    fn review(&mut self, steps: u64, engine: &dyn Engine) -> Result<Review> {
        let parameters = engine.parameters()?;
        let agreement = self.validation.agreement(&self.device, self.blueprint, &parameters)?;
        let mut figures =
            Record::from_iter([("epoch".into(), steps.div_ceil(self.steps_per_epoch).into())]);
        figures.extend(validation_figures(agreement));
        Ok(Review {
            parameters,
            figures,
            merit: -agreement.loss,
            highest_plausible_merit: -agreement.loss,
        })
    }

    fn quick_figures(&mut self, engine: &dyn Engine) -> Result<Record> {
        let (rows, parameters) = (self.sample_rows, engine.parameters()?);
        let agreement =
            self.validation.on_sample(rows, &self.device, self.blueprint, &parameters)?;
        let mut figures = validation_figures(agreement);
        figures.insert("validation_rows".into(), agreement.rows.into());
        Ok(metrics::with_sample_tags(figures))
    }

    fn unseen_agreement(&self, parameters: &[f32]) -> Result<Option<f64>> {
        let network = (&self.device, self.blueprint, parameters);
        let agreement = validation::on_examples(self.unseen, network, self.recipe.labels)?;
        Ok((agreement.rows > 0).then_some(agreement.top1))
    }

    fn describe(&self, record: &Record) -> String {
        let figure = |name: &str| record.get(name).and_then(Value::as_f64).unwrap_or_default();
        let sampled = if record.contains_key("validation_rows") { "sample_" } else { "" };
        let [loss, top1, top3] = ["loss", "agreement", "top3"]
            .map(|name| figure(&format!("validation_{sampled}{name}")));
        let (top1, top3) = (percent(top1), percent(top3));
        let epoch = (figure("epoch") > 0.0).then(|| format!("epoch {} ", figure("epoch")));
        format!(
            "{}validation loss {loss:.4}, top-1 {top1}, top-3 {top3}",
            epoch.unwrap_or_default()
        )
    }
}

fn validation_figures(agreement: Agreement) -> Record {
    Record::from_iter([
        ("validation_loss".into(), agreement.loss.into()),
        ("validation_agreement".into(), agreement.top1.into()),
        ("validation_top3".into(), agreement.top3.into()),
    ])
}
