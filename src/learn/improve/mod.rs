//! `improve`: training a risk network by fitted value iteration. docs/risk-networks.md gives the
//! method.
//!
//! While Burn takes step n, the other threads back up the boards for step n + 1, with an average of
//! the weights from before step n. Nothing waits on timing, so a seed fixes the result.

mod settings;
mod walkers;

use std::{path::PathBuf, sync::Arc};

use rand::RngExt;
use rayon::prelude::*;
use serde_json::{Value, json};
pub use settings::ImproveSettings;

use self::walkers::Walk;
use super::{
    Device, Optimizer, Record, Schedule, Trained,
    batch::{Batch, Chunk, chunk_size},
    checkpoint::Arrays,
    engine::Engine,
    optimizer::Descent,
    trainer::{self, Course, Plan, Review},
};
use crate::{
    Destination, Progress, Result,
    agent::{Agent, Filtered, NetworkAgent, Selection, Source},
    dataset::Corpus,
    evaluate,
    game::{Board, Purpose, Rules, WIDTH},
    network::{self, Blueprint, Model, Shortlist},
    store,
    text::figure,
};

/// Steps between updates of the averaged network. Each one reads the weights back from the device.
const REFRESH: u64 = 4;
/// The fewest walkers.
const WALKERS: usize = 1024;
/// The most of a dataset's boards that serve as starts.
const STARTS: usize = 1_000_000;

/// Trains a risk network by self-play, and writes `model.safetensors` and `metrics.jsonl` in `out`.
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
    corpus.iter().try_for_each(Corpus::verify)?;

    let mut model = Model::random(blueprint.clone(), seed);
    if let Some(from) = &from {
        model.parameters = from.parameters_for(&blueprint)?;
    }
    model.risk = Some(settings.risk(rules));
    model.shortlist = settings
        .keep_shortlist
        .then(|| Shortlist { size: settings.shortlist, heuristic: heuristic.clone() });
    let resolved = ImproveSettings {
        arch: Some(blueprint.arch.clone()),
        input: Some(blueprint.input),
        ceiling: Some(settings.risk(rules).ceiling),
        from: from.map(|from| from.fingerprint()),
        heuristic: Source::from(heuristic.clone()).fingerprint(),
        ..settings.clone()
    };
    model.provenance = json!({ "rules": rules, "seed": seed, "data": corpus.as_ref().map(Corpus::fingerprint), "improve": store::to_json(&resolved) });

    let steps = settings.backups.div_ceil(settings.backups_per_step as u64);
    let descent = Descent {
        optimizer: Optimizer::Adamw,
        schedule: Schedule::Linear,
        rate: settings.lr,
        momentum: 0.0,
        weight_decay: 0.0,
    };
    let plan = Plan {
        command: "improve",
        model,
        reads: corpus
            .iter()
            .flat_map(Corpus::files)
            .chain(settings.from.as_ref().map(|from| Model::locate(from.as_ref())))
            .collect(),
        descent,
        steps,
        batch_size: settings.batch_size,
        review_every: steps.div_ceil(settings.reviews),
        patience: 0,
    };
    let make_course = |model: &Model| {
        let starts =
            corpus.as_ref().map(|corpus| corpus.boards(STARTS)).transpose()?.unwrap_or_default();
        let count = WALKERS.next_multiple_of(settings.backups_per_step);
        Ok(ValueIteration::new(
            Walk { settings, rules, seed, heuristic, starts, count },
            model,
            device,
        ))
    };
    trainer::run(plan, make_course, device, out, progress)
}

struct ValueIteration<'a> {
    walk: Walk<'a>,
    blueprint: Blueprint,
    device: &'a Device,
    walkers: Vec<Board>,
    /// The latest backups. Backup n is at n modulo the buffer's size.
    buffer: Vec<(Board, f32)>,
    /// The moving average of the weights, and the agent that it makes.
    average: Vec<f32>,
    network: Arc<NetworkAgent>,
}

impl<'a> ValueIteration<'a> {
    fn new(walk: Walk<'a>, model: &Model, device: &'a Device) -> Self {
        let mut generator = Purpose::Walk.stream(walk.seed, u64::MAX);
        let walkers = (0..walk.count).map(|_| walk.start(&mut generator)).collect();
        let network = Arc::new(NetworkAgent::new(
            &model.blueprint,
            device.evaluator(&model.blueprint, &model.parameters),
        ));
        let mut course = Self {
            walk,
            blueprint: model.blueprint.clone(),
            device,
            walkers,
            buffer: Vec::new(),
            average: model.parameters.clone(),
            network,
        };
        course.rebuild_network();
course.back_up(0);
        course
    }

    /// The averaged network's parameters, as they play and are kept.
    fn snapped(&self) -> Vec<f32> {
        let mut parameters = self.average.clone();
        network::snap(&self.blueprint, &mut parameters);
        parameters
    }

    fn rebuild_network(&mut self) {
        self.network = Arc::new(NetworkAgent::new(
            &self.blueprint,
            self.device.evaluator(&self.blueprint, &self.snapped()),
        ));
    }

    /// Backs up the next walkers in turn, for step `round`.
    fn back_up(&mut self, round: u64) {
        let Self { walk, walkers, network, buffer, .. } = self;
        let count = walk.settings.backups_per_step;
        let first = round * count as u64;
        let start = (first % walkers.len() as u64) as usize;
        if start == 0 {
            walk.cover(walkers, &mut Purpose::Walk.stream(!walk.seed, round));
        }
        let size = network.games_at_once().div_ceil(6);
        let groups = walkers[start..start + count].par_chunks_mut(size).enumerate();
        let backups: Vec<_> = groups
            .map(|(i, boards)| walk.back_up(&**network, boards, first + (i * size) as u64))
            .collect();
        for (number, backup) in (first..).zip(backups.into_iter().flatten()) {
            match buffer.get_mut((number % walk.settings.buffer as u64) as usize) {
                Some(oldest) => *oldest = backup,
                None => buffer.push(backup),
            }
        }
    }

    fn boards_from(
        &self,
        arrays: &mut Arrays,
        name: &str,
        count: usize,
    ) -> Result<Vec<Board>, String> {
        let board = |columns: &[f32; WIDTH]| {
            let board = Board::from_columns(columns.map(|column| column as u32))?;
            self.walk.rules.check(&board).map(|()| board)
        };
        arrays
            .take(name, count * WIDTH)?
            .as_chunks()
            .0
            .iter()
            .map(board)
            .collect::<Result<_>>()
            .map_err(|cause| format!("in its {name}, {cause}"))
    }
}

impl Course for ValueIteration<'_> {
    fn batch(&mut self, step: u64) -> Result<Batch> {
        let mut generator = Purpose::Replay.stream(self.walk.seed, step);
        let samples = self.walk.settings.batch_size;
        let mut draw = |i: usize| {
            let (board, target) = self.buffer[generator.random_range(0..self.buffer.len())];
            (if i.is_multiple_of(2) { board } else { board.mirrored() }, target)
        };
        let size = chunk_size(&self.blueprint);
        let chunk = |start: usize| {
            let (boards, targets): (Vec<_>, _) =
                (start..samples.min(start + size)).map(&mut draw).unzip();
            Chunk { inputs: self.blueprint.encode_boards(&boards), targets }
        };
        Ok(Batch { chunks: (0..samples).step_by(size).map(chunk).collect(), samples })
    }

    fn advance(&mut self, step: u64) {
        self.back_up(step + 1);
    }

    fn observe(&mut self, steps: u64, engine: &dyn Engine) {
        if steps.is_multiple_of(REFRESH) {
            let pull = 1.0 - (1.0 - self.walk.settings.averaging).powi(REFRESH as i32);
            self.average
                .iter_mut()
                .zip(engine.parameters())
                .for_each(|(average, latest)| *average += pull * (latest - *average));
            self.rebuild_network();
        }
    }

    /// Estimates the averaged network's strength, playing as it will by default.
    fn review(&mut self, steps: u64, _engine: &dyn Engine) -> Result<Review> {
        let Walk { settings, rules, seed, ref heuristic, .. } = self.walk;
        let shortlisted = Filtered {
            proposer: Arc::new(heuristic.clone()),
            selection: Selection::Best(settings.shortlist),
            judge: self.network.clone(),
        };
        let agent: &dyn Agent = if settings.keep_shortlist { &shortlisted } else { &*self.network };
        // A backup is worth 7 moves, so reviews take a few percent of the run.
        let estimate = evaluate::glance(
            agent,
            rules,
            Purpose::Selection.seed(seed, steps),
            settings.backups / settings.reviews / 4,
        )?;
        let (mean, (low, high)) = estimate.unwrap_or_default();
        let figures = Record::from_iter([
            ("backups".into(), (steps * settings.backups_per_step as u64).into()),
            ("estimated_lines".into(), mean.into()),
            ("estimated_lines_low".into(), mean.map(|_| low).into()),
            ("estimated_lines_high".into(), high.into()),
        ]);
        Ok(Review {
            parameters: self.snapped(),
 figures,
            merit: mean.unwrap_or(0.0),
            merit_at_most: high.unwrap_or(f64::MIN_POSITIVE),
        })
    }

    fn describe(&self, record: &Record) -> String {
        let figure = |name| record.get(name).and_then(Value::as_f64).map_or("?".into(), figure);
        format!(
            "about {} lines ({} to {}) after {} backups",
            figure("estimated_lines"),
            figure("estimated_lines_low"),
            figure("estimated_lines_high"),
            figure("backups")
        )
    }

    fn save(&self, arrays: &mut Arrays) {
        let columns = |board: &Board| board.columns().map(|column| column as f32);
        arrays.put("averaged_parameters", self.average.clone());
        arrays.put("walkers", self.walkers.iter().flat_map(columns).collect());
        arrays.put(
            "buffer_boards",
            self.buffer.iter().flat_map(|(board, _)| columns(board)).collect(),
        );
        arrays.put("buffer_targets", self.buffer.iter().map(|&(_, target)| target).collect());
    }

    fn restore(&mut self, steps: u64, arrays: &mut Arrays) -> Result<(), String> {
        let settings = self.walk.settings;
        let held =
            ((steps + 1) * settings.backups_per_step as u64).min(settings.buffer as u64) as usize;
        self.average = arrays.take("averaged_parameters", self.average.len())?;
        self.walkers = self.boards_from(arrays, "walkers", self.walkers.len())?;
        self.buffer = self
            .boards_from(arrays, "buffer_boards", held)?
            .into_iter()
            .zip(arrays.take("buffer_targets", held)?)
            .collect();
        self.rebuild_network();
        Ok(())
    }
}
