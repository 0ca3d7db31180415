//! `train`: teaching a network a dataset's labels.

use std::path::PathBuf;

use rand::RngExt;
use rayon::prelude::*;
use serde_json::json;

use super::{
    Device, Mirror, Recipe, Record, TrainSettings, Trained,
    batch::{Batch, Chunk, MASKED, chunk_size, targets_per_sample},
    engine::Engine,
    optimizer::Descent,
    trainer::{self, Course, Plan, Review},
};
use crate::{
    Destination, Progress, Result,
    agent::NetworkAgent,
    dataset::{Corpus, Example, Shuffler, Split},
    game::{MAX_PLACEMENTS, Placement, Purpose, Rules},
    network::{Blueprint, Head, Model},
    store,
    text::percent,
};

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
    let corpus = Corpus::open(data, rules.map(Rules::height), rules.map(Rules::overflow))?;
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
    let (blueprint, from) = settings.resolve(corpus.rules)?;
    let recipe = &settings.recipe;
    corpus.need(Split::Train).and(corpus.need(Split::Validation))?;
    corpus.check_before_replacing(out)?;
    let mut model = Model::random(blueprint.clone(), seed);
    if let Some(from) = &from {
        model.parameters = from.parameters_for(&blueprint)?;
    }
    let resolved = TrainSettings {
        arch: Some(blueprint.arch.clone()),
        input: Some(blueprint.input),
        head: Some(blueprint.head),
        from: from.map(|from| from.fingerprint()),
        lr: Some(settings.rate()),
        ..settings.clone()
    };
    let mirrored =
        recipe.mirror == Mirror::On || (recipe.mirror == Mirror::Auto && corpus.is_symmetric());
    model.provenance = json!({ "rules": corpus.rules, "seed": seed, "data": corpus.fingerprint(), "mirrored": mirrored, "train": store::to_json(&resolved) });

    // Rows that do not fill a last batch are left out, so that shapes are fixed. They differ each epoch.
    let batch_size = recipe.batch_size.min(corpus.rows(Split::Train) as usize);
    let steps_per_epoch = corpus.rows(Split::Train) / batch_size as u64;
    let Recipe { optimizer, schedule, momentum, weight_decay, patience, .. } = *recipe;
    let descent = Descent { optimizer, schedule, rate: settings.rate(), momentum, weight_decay };
    let plan = Plan {
        command: "train",
        model,
        reads: trainer::files_read(Some(corpus), settings.from.as_deref()),
        descent,
        steps: steps_per_epoch * recipe.epochs,
        batch_size,
        review_every: steps_per_epoch,
        patience,
    };
    let shuffler = Shuffler::new(corpus, seed, recipe.memory_limit);
    let course = Imitation {
        corpus,
        shuffler,
        blueprint,
        recipe,
        device,
        seed,
        batch_size,
        steps_per_epoch,
    };
    trainer::run(plan, |_| Ok(course), device, out, progress)
}

struct Imitation<'a> {
    corpus: &'a Corpus,
    shuffler: Shuffler<'a>,
    blueprint: Blueprint,
    recipe: &'a Recipe,
    device: &'a Device,
    seed: u64,
    batch_size: usize,
    steps_per_epoch: u64,
}

impl Imitation<'_> {
    fn chunk(&self, examples: &[Example], flips: &[bool]) -> Chunk {
        let Blueprint { head, rules, .. } = self.blueprint;
        let width = targets_per_sample(head);
        let (mut rows, mut targets) = (Vec::new(), vec![MASKED; examples.len() * width]);
        for ((example, &flip), targets) in examples.iter().zip(flips).zip(targets.chunks_mut(width))
        {
            let (board, piece) = (example.position.board, example.position.piece);
            let target = example.target(self.recipe.labels);
            let shown = |board: crate::game::Board| {
                if flip { (board.mirrored(), piece.mirrored()) } else { (board, piece) }
            };
            if head == Head::Policy {
                let slot = |placement: Placement| {
                    if flip { piece.mirror(placement) } else { placement }.action()
                };
                example
                    .safe
                    .iter()
                    .for_each(|placement| targets[slot(placement)] = target[placement.action()]);
                rows.push(Some(shown(board)));
            } else {
                let end = rows.len() + MAX_PLACEMENTS;
                for (slot, placement) in targets.iter_mut().zip(example.safe.iter()) {
                    *slot = target[placement.action()];
                    rows.push(
                        rules.land(&board, piece, placement).map(|landing| shown(landing.board)),
                    );
                }
                rows.resize(end, None);
            }
        }
        Chunk { inputs: self.blueprint.encode(rows.into_iter()), targets }
    }
}

impl Course for Imitation<'_> {
    fn batch(&mut self, step: u64) -> Result<Batch> {
        let start = step % self.steps_per_epoch * self.batch_size as u64;
        let examples = self
            .shuffler
            .examples(step / self.steps_per_epoch, start..start + self.batch_size as u64)?;
        let mut generator = Purpose::Mirror.stream(self.seed, step);
        let may_flip = |example: &Example| {
            self.recipe.mirror == Mirror::On
                || (self.recipe.mirror == Mirror::Auto && example.symmetric)
        };
        let flips: Vec<_> = examples
            .iter()
            .map(|example| generator.random::<bool>() && may_flip(example))
            .collect();
        let size = chunk_size(&self.blueprint);
        let chunks = examples
            .par_chunks(size)
            .zip(flips.par_chunks(size))
            .map(|(examples, flips)| self.chunk(examples, flips));
        Ok(Batch { chunks: chunks.collect(), samples: self.batch_size })
    }

    fn review(&mut self, steps: u64, engine: &dyn Engine) -> Result<Review> {
        let parameters = engine.parameters();
        let agent =
            NetworkAgent::new(&self.blueprint, self.device.evaluator(&self.blueprint, &parameters));
        let agreement = self.corpus.agreement(Split::Validation, &agent, self.recipe.labels)?;
        let figures = Record::from_iter([
            ("epoch".into(), (steps / self.steps_per_epoch).into()),
            ("validation_loss".into(), agreement.loss.into()),
            ("validation_agreement".into(), agreement.top1.into()),
            ("validation_top3".into(), agreement.top3.into()),
        ]);
        Ok(Review { parameters, figures, merit: -agreement.loss, merit_at_most: -agreement.loss })
    }

    fn describe(&self, record: &Record) -> String {
        let figure =
            |name| record.get(name).and_then(serde_json::Value::as_f64).unwrap_or_default();
        let (top1, top3) =
            (percent(figure("validation_agreement")), percent(figure("validation_top3")));
        format!(
            "epoch {} validation loss {:.4}, top-1 {top1}, top-3 {top3}",
            figure("epoch"),
            figure("validation_loss")
        )
    }
}
