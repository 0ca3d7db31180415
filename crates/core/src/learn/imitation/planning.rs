//! Planning a run of `train`, and starting it.

use std::{borrow::Cow, path::PathBuf};

use serde_json::{Value, json};

use super::{Mirror, Recipe, TrainSettings, continuing, supply::Imitation};
use crate::{
    Destination, Progress, Result,
    dataset::{Corpus, Overlap, Split},
    device::Device,
    engine::Descent,
    game::{RuleChoices, Rules},
    learn::{
        Lineage, Trained, memory,
        plan::{Plan, files_read},
        task::TaskContext,
        trainer,
    },
    network::{FirstWeights, Model},
    store,
};

/// The most reviews in a run that counts samples, whose epochs may be very short.
const REVIEWS: u64 = 50;
/// The most held-out rows that are searched for among the training rows.
pub(crate) const UNSEEN_SAMPLE: u64 = 20_000;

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
    let corpus = Corpus::open_for_run(data, rules.map(RuleChoices::from).unwrap_or_default(), out)?;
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
        None => plan(corpus, settings, seed)?,
    };
    corpus.check_before_replacing(out)?;
    let rows = rows_used(corpus, settings)?;
    let Overlap { unseen, footprint } = rows.overlap(Split::Validation, UNSEEN_SAMPLE)?;
    Lineage::add_footprint(&mut plan.model, footprint);
    let task = |context: TaskContext| {
        let task = Imitation::new(&rows, &plan, &settings.recipe, seed, context);
        Ok(task.with_unseen(&unseen))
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
    let mut plan = plan(corpus, &settings.clone().or(&TrainSettings::defaults_in(out)), seed)?;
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

pub(super) fn plan(corpus: &Corpus, settings: &TrainSettings, seed: u64) -> Result<Plan> {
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
    .into_recorded();
    let scaling = resolved.recipe.init.unwrap_or(FirstWeights::He);
    memory::check(&blueprint, recipe.batch_size)?;
    let mut model = Model::untrained(blueprint.clone(), scaling, seed)?;
    if let Some(from) = &from {
        model.parameters = from.parameters_for(&blueprint)?;
    }
    let mirrors =
        |symmetric| recipe.mirror == Mirror::On || (recipe.mirror == Mirror::Auto && symmetric);
    let mirrors: Vec<_> = corpus.symmetries().into_iter().map(mirrors).collect();
    let mixed = mirrors.contains(&!mirrors[0]).then_some(&mirrors[..]);
    let mirrored = mixed.map_or(json!(mirrors[0]), |each| json!(each));
    model.provenance = json!({ "rules": corpus.rules, "seed": seed, "data": corpus.fingerprint(), "mirrored": mirrored, "train": store::to_json(&resolved) });
    model.record_revision();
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
        reads: files_read(Some(corpus), settings.from.as_deref()),
        descent,
        steps,
        batch_size,
        review_every,
        patience,
    })
}
