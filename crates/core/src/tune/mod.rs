//! Tuning a heuristic's weights.

mod annealing;
mod beam;
mod cma_es;
mod cross_entropy;
mod fitness;
mod generation;
mod genes;
mod genetic;
mod hill_climbing;
mod operators;
mod search;
mod settings;
mod state;

pub use generation::Generation;
pub use operators::{Crossover, Initialisation, Mutation, Replacement, Selection};
pub(crate) use settings::TuneSettings;
pub use settings::{Fitness, SearchMethod, TuneOptions, TunePreset};

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{fitness::FitnessEvaluator, search::Context, state::State};
use crate::{
    Destination, Error, Progress, Result,
    error::{failure, require},
    game::{Purpose, Rules},
    heuristic::{Heuristic, WeightsFile},
    paths::Shown,
    store::{self, Format, Lock},
    text::figure,
};

const CHECKPOINT: Format = Format { name: "minolab-tune-checkpoint", version: 1 };

/// What tuning found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuned {
    /// The winner among the finalists, on fresh games.
    pub heuristic: Heuristic,
    /// Each generation in turn.
    pub history: Vec<Generation>,
    /// Whether [`Progress::record`] stopped it, so that it can go on.
    pub stopped: bool,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    settings: Value,
    state: State,
    history: Vec<Generation>,
}

/// Evolves weights from random ones and writes them to the file `out`.
///
/// If it is stopped, the same call goes on from the last generation saved.
pub(crate) fn run(
    settings: &TuneSettings,
    rules: Rules,
    seed: u64,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Tuned> {
    settings.check(rules)?;
    let path = &out.path;
    require!(
        !path.is_dir() && path.file_name().is_some(),
        "{} is a folder; tune writes a file, such as weights.json",
        path.shown()
    );
    store::create_folder(store::folder_of(path))?;
    let _lock = Lock::take(&beside(path, "lock"), path, false)?;
    store::remove_unfinished_files(store::folder_of(path));
    let outcome = tune_locked(settings, rules, seed, out, progress);
    if path.exists() && !beside(path, "checkpoint").exists() {
        // Nothing is left to guard, so the user's folder need not keep the lock file.
        let _ = store::remove(&beside(path, "lock"));
    }
    outcome
}

fn tune_locked(
    settings: &TuneSettings,
    rules: Rules,
    seed: u64,
    out: &Destination,
    progress: &dyn Progress,
) -> Result<Tuned> {
    let path = &out.path;
    let identity = json!({ "rules": rules, "seed": seed, "tune": store::to_json(settings) });
    let checkpoint_path = beside(path, "checkpoint");

    if path.exists() {
        match finished(path, &identity) {
            Ok(Tuned { stopped: true, .. }) => {}
            Ok(tuned) => {
                progress.note(&format!("{} is already tuned with these settings", path.shown()));
                return Ok(tuned);
            }
            Err(refusal) if !out.force => return Err(refusal),
            Err(_) => {}
        }
    }
    let state = State::new(settings.optimizer);
    let mut checkpoint = Checkpoint { settings: identity, state, history: Vec::new() };
    if checkpoint_path.exists() {
        let earlier = store::read_json::<Checkpoint>(&checkpoint_path, CHECKPOINT);
        match earlier.and_then(|earlier| {
            store::check_identity(path, &earlier.settings, &checkpoint.settings).map(|()| earlier)
        }) {
            Ok(earlier) => {
                let generation = earlier.history.len();
                progress.note(&format!("resuming {} from generation {generation}", path.shown()));
                checkpoint = earlier;
            }
            Err(refusal) if !out.force => return Err(refusal),
            Err(_) => {}
        }
    }

    let evaluator = FitnessEvaluator::new(settings, rules, seed)?;
    evolve(&mut checkpoint, &checkpoint_path, &evaluator, progress)?;
    let stopped = !settings.is_done(&checkpoint.history);
    let heuristic = evaluator.choose(checkpoint.state.search().standing(), progress)?;
    let mut outcome = json!({ "history": store::to_json(&checkpoint.history) });
    if stopped {
        outcome["stopped"] = true.into();
    }
    WeightsFile {
        heuristic: heuristic.clone(),
        rules: Some(rules),
        settings: checkpoint.settings,
        outcome,
        warnings: Vec::new(),
    }
    .write(path)?;
    if !stopped {
        store::remove(&checkpoint_path)?;
    }
    Ok(Tuned { heuristic, history: checkpoint.history, stopped })
}

fn evolve(
    checkpoint: &mut Checkpoint,
    path: &Path,
    evaluator: &FitnessEvaluator,
    progress: &dyn Progress,
) -> Result<()> {
    let settings = evaluator.settings;
    let mut flow = Ok(ControlFlow::Continue(()));
    while !settings.is_done(&checkpoint.history) && matches!(flow, Ok(ControlFlow::Continue(()))) {
        store::write_json(path, CHECKPOINT, checkpoint)?;
        let generation = checkpoint.history.len() as u64;
        let generator = Purpose::Breeding.stream(evaluator.seed, generation);
        let done = settings.share_done(&checkpoint.history);
        let mut context = Context { settings, space: evaluator.space, generator, done };
        let search = checkpoint.state.search();
        let results = evaluator.evaluate(search.ask(&mut context), generation)?;
        let moves = checkpoint.history.last().map_or(0, |last| last.moves)
            + results.iter().map(|result| result.tally.moves).sum::<u64>();
        search.tell(&mut context, results);

        let standing = search.standing();
        let best = standing[0].tally.fitness();
        let mean = standing.iter().map(|candidate| candidate.tally.fitness()).sum::<f64>()
            / standing.len() as f64;
        let ended = Generation { best, mean, moves, weights: standing[0].genes.clone() };
        flow = progress.record(&ended.record(generation + 1));
        checkpoint.history.push(ended);
        progress.update("tune", generation + 1, settings.generations, &|| {
            format!("fitness: mean {}, best {}", figure(mean), figure(best))
        });
    }
    store::write_json(path, CHECKPOINT, checkpoint).and(flow.map(drop))
}

/// The result in `path`, if it is this run's.
fn finished(path: &Path, identity: &Value) -> Result<Tuned> {
    let mend = |cause| failure!("{cause}; choose another --out, or add --force to replace it");
    let file = WeightsFile::read(path).map_err(mend)?;
    if file.settings.is_null() {
        return Err(mend(Error::in_file(path, "it holds weights that `tune` did not write")));
    }
    store::check_identity(path, &file.settings, identity)?;
    let history = serde_json::from_value(file.outcome["history"].clone()).unwrap_or_default();
    Ok(Tuned { heuristic: file.heuristic, history, stopped: file.outcome["stopped"] == true })
}

/// A hidden file that belongs to `path`.
fn beside(path: &Path, kind: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{kind}", path.file_name().unwrap_or_default().display()))
}
