//! `improve`: training a network on its own play. docs/risk-networks.md gives the method.

mod self_play;
mod settings;
mod temporal;
mod walkers;

use std::path::PathBuf;

use serde_json::json;
pub use settings::{ImproveSettings, Learner};

use self::{self_play::SelfPlay, walkers::Walk};
use super::{
    Device, Lineage, Optimizer, Schedule, Trained,
    optimizer::Descent,
    task::Setting,
    trainer::{self, Plan},
};
use crate::{
    Destination, Progress, Result,
    agent::Source,
    dataset::Corpus,
    game::Rules,
    network::{Model, Shortlist},
    store,
};

/// The most of a dataset's boards that serve as starts.
const STARTS: usize = 1_000_000;

/// Trains a network by self-play, and writes `model.safetensors` and `metrics.jsonl` in `out`.
/// Games start from the boards of the datasets at `data`, if there are any.
///
/// If it is stopped, the same call goes on from the last checkpoint.
pub fn improve(
    data: &[PathBuf],
    settings: &ImproveSettings,
    rules: Rules,
    seed: u64,
    device: &Device,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Trained> {
    let (blueprint, from) = settings.resolve(rules)?;
    let heuristic = Source::heuristic(&settings.heuristic, "--heuristic")?;
    let corpus = (!data.is_empty())
        .then(|| Corpus::open(data, Some(rules.height()), Some(rules.overflow())))
        .transpose()?;
    if let Some(corpus) = &corpus {
        corpus.warn(progress);
        corpus.verify()?;
        corpus.check_before_replacing(out)?;
    }

    let mut model = Model::random(blueprint.clone(), seed);
    if let Some(from) = &from {
        model.parameters = from.parameters_for(&blueprint)?;
    }
    model.risk = (settings.learner() == Learner::ValueIteration).then(|| settings.risk(rules));
    model.shortlist = settings
        .keep_shortlist
        .then(|| Shortlist { size: settings.shortlist, heuristic: heuristic.clone() });
    let resolved = ImproveSettings {
        arch: Some(blueprint.arch.clone()),
        input: Some(blueprint.input),
        method: settings.method.filter(|&method| method != Learner::default()),
        gamma: Some(settings.discount()),
        ceiling: Some(settings.risk(rules).ceiling),
        forgive: settings.risk(rules).forgive,
        boards: settings.boards.filter(|&boards| boards != settings::BOARDS),
        from: from.as_ref().map(Model::fingerprint),
        heuristic: Source::from(heuristic.clone()).fingerprint(),
        ..settings.clone()
    };
    model.provenance = json!({ "rules": rules, "seed": seed, "data": corpus.as_ref().map(Corpus::fingerprint), "improve": store::to_json(&resolved) });
    Lineage::new(corpus.as_ref(), settings.from.as_deref().zip(from.as_ref())).add_to(&mut model);

    let steps = settings.backups.div_ceil(settings.backups_per_step as u64);
    let descent = Descent {
        optimizer: Optimizer::Adamw,
        schedule: Schedule::Linear,
        rate: settings.lr,
        momentum: 0.0,
        weight_decay: 0.0,
        clip_norm: None,
    };
    let mut reads = trainer::files_read(corpus.as_ref(), settings.from.as_deref());
    reads.push(settings.heuristic.clone().into());
    let plan = Plan {
        command: "improve",
        model,
        reads,
        descent,
        steps,
        batch_size: settings.batch_size,
        review_every: steps.div_ceil(settings.reviews),
        patience: 0,
    };
    let make_task = |setting: Setting| {
        let count = if setting.trial { settings.walkers() } else { STARTS };
        let starts =
            corpus.as_ref().map(|corpus| corpus.boards(count)).transpose()?.unwrap_or_default();
        SelfPlay::new(
            Walk { settings, rules, seed, heuristic: heuristic.clone(), starts },
            &plan.model,
            setting,
        )
    };
    trainer::run(&plan, make_task, device, out, progress)
}
