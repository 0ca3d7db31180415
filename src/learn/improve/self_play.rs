//! The task that makes its own data.
//!
//! While Burn takes step n, the other threads back up the boards for step n + 1, with an average of
//! the weights from before step n. Nothing waits on timing, so a seed fixes the result.

use std::{cell::OnceCell, sync::Arc};

use rand::RngExt;
use rayon::prelude::*;
use serde_json::Value;

use super::{Learner, walkers::Walk};
use crate::{
    Result,
    agent::{Agent, Filtered, NetworkAgent, Selection},
    evaluate,
    game::{Board, Purpose, WIDTH},
    learn::{
        Device, Record,
        batch::Batches,
        checkpoint::Arrays,
        device::Kind,
        engine::Engine,
        task::{Review, Setting, Task},
    },
    network::{self, Blueprint, Model},
    text::figure,
};

/// Steps between updates of the averaged network. Each one reads the weights back from the device.
const REFRESH: u64 = 4;

pub(super) struct SelfPlay<'a> {
    walk: Walk<'a>,
    blueprint: Blueprint,
    device: Device,
    batch_size: usize,
    walkers: Vec<Board>,
    /// The latest backups. Backup n is at n modulo the buffer's size.
    buffer: Vec<(Board, f32)>,
    /// The moving average of the weights.
    average: Vec<f32>,
    /// The agent that the average makes. It is built when first needed, beside a gradient step.
    network: OnceCell<Arc<NetworkAgent>>,
}

impl<'a> SelfPlay<'a> {
    pub fn new(walk: Walk<'a>, model: &Model, setting: Setting) -> Result<Self> {
        let mut generator = Purpose::Walk.stream(walk.seed, u64::MAX);
        let walkers = (0..walk.settings.walkers()).map(|_| walk.start(&mut generator)).collect();
        let mut task = Self {
            walk,
            blueprint: model.blueprint.clone(),
            device: setting.device.clone(),
            batch_size: setting.batch_size,
            walkers,
            buffer: Vec::new(),
            average: model.parameters.clone(),
            network: OnceCell::new(),
        };
        task.back_up(0)?;
        Ok(task)
    }

    /// The averaged network's parameters, as they play and are kept.
    fn quantized(&self) -> Vec<f32> {
        let mut parameters = self.average.clone();
        network::quantize(&self.blueprint, &mut parameters);
        parameters
    }

    fn network(&self) -> Result<Arc<NetworkAgent>> {
        if let Some(network) = self.network.get() {
            return Ok(network.clone());
        }
        // A software adapter is far slower than the CPU's own inference.
        let evaluator = match self.device.kind {
            Kind::Gpu => self.device.own_evaluator(&self.blueprint, &self.quantized())?,
            _ => network::on_cpu(&self.blueprint, &self.quantized()),
        };
        Ok(self
            .network
            .get_or_init(|| Arc::new(NetworkAgent::new(&self.blueprint, evaluator)))
            .clone())
    }

    /// Backs up the next walkers in turn, for step `round`.
    fn back_up(&mut self, round: u64) -> Result<()> {
        let network = self.network()?;
        let Self { walk, walkers, buffer, .. } = self;
        let count = walk.settings.backups_per_step;
        let first = round * count as u64;
        let start = (first % walkers.len() as u64) as usize;
        let exact = walk.settings.learner() == Learner::ValueIteration;
        if start == 0 && exact {
            walk.cover(walkers, &mut Purpose::Walk.stream(!walk.seed, round));
        }
        let size = network.games_at_once().div_ceil(6);
        let back_up = if exact { Walk::back_up } else { Walk::sample_moves };
        let groups = walkers[start..start + count].par_chunks_mut(size).enumerate();
        let backups: Vec<_> = groups
            .map(|(i, boards)| back_up(walk, &*network, boards, first + (i * size) as u64))
            .collect();
        for (number, backup) in (first..).zip(backups.into_iter().flatten()) {
            match buffer.get_mut((number % walk.settings.buffer as u64) as usize) {
                Some(oldest) => *oldest = backup,
                None => buffer.push(backup),
            }
        }
        network.status()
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

impl Task for SelfPlay<'_> {
    fn batches(&mut self, step: u64, _most: u64) -> Result<Batches> {
        let mut generator = Purpose::Replay.stream(self.walk.seed, step);
        let draw = |i: usize| {
            let (board, target) = self.buffer[generator.random_range(0..self.buffer.len())];
            (if i.is_multiple_of(2) { board } else { board.mirrored() }, target)
        };
        let rows: Vec<_> = (0..self.batch_size).map(draw).collect();
        Ok(Batches::of_targets(&self.blueprint, &rows, self.device.is_wgpu()))
    }

    fn advance(&mut self, step: u64) -> Result<()> {
        self.back_up(step + 1)
    }

    fn observe(&mut self, steps: u64, engine: &dyn Engine) -> Result<()> {
        if steps.is_multiple_of(REFRESH) {
            let pull = 1.0 - (1.0 - self.walk.settings.averaging).powi(REFRESH as i32);
            self.average
                .iter_mut()
                .zip(engine.parameters()?)
                .for_each(|(average, latest)| *average += pull * (latest - *average));
            self.network.take();
        }
        Ok(())
    }

    /// Estimates the averaged network's strength, playing as it will by default.
    fn review(&mut self, steps: u64, _engine: &dyn Engine) -> Result<Review> {
        let network = self.network()?;
        let Walk { settings, rules, seed, ref heuristic, .. } = self.walk;
        let shortlisted = Filtered {
            proposer: Arc::new(heuristic.clone()),
            selection: Selection::Best(settings.shortlist),
            judge: network.clone(),
        };
        let agent: &dyn Agent = if settings.keep_shortlist { &shortlisted } else { &*network };
        // A backup is worth 7 moves, so reviews take a few percent of the run.
        let estimate = evaluate::rough_estimate(
            agent,
            rules,
            Purpose::Selection.seed(seed, steps),
            settings.backups / settings.reviews / 4,
        )?;
        let evaluate::Estimate { mean, low, high } = estimate.unwrap_or_default();
        let figures = Record::from_iter([
            ("backups".into(), (steps * settings.backups_per_step as u64).into()),
            ("estimated_lines".into(), mean.into()),
            ("estimated_lines_low".into(), mean.map(|_| low).into()),
            ("estimated_lines_high".into(), high.into()),
        ]);
        Ok(Review {
            parameters: self.quantized(),
            figures,
            merit: mean.unwrap_or(0.0),
            highest_plausible_merit: high.unwrap_or(f64::MIN_POSITIVE),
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
        self.network.take();
        Ok(())
    }
}
