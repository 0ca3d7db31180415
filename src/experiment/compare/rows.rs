//! A sweep's results, with each network's seeds taken together.

use std::path::Path;

use serde::Serialize;

use super::{
    cell::{Cell, CellResult, Failure},
    distinct,
    entry::{Entry, Length},
    history::History,
    ranking::{self, Ranking},
    symptoms::{self, Curves, Symptom},
};
use crate::{
    Result,
    dataset::{Corpus, Description, Example, Split},
    evaluate::{Estimate, Measurement, Method, Ratio, pooled_means},
    experiment::measured::Cut,
    game::Rules,
    learn::read_metrics,
    network::{Architecture, Blueprint, Head, Input},
};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub rules: Rules,
    /// The place in `rows` of the network that is strongest alone, unless too few games ended to tell.
    pub best: Option<usize>,
    pub rows: Vec<Row>,
    /// The reranker alone, once some shard has measured it.
    pub reranker: Option<Measurement>,
    pub failures: Vec<Failure>,
    /// How many of those are cells of the present command.
    #[serde(skip)]
    pub own_failures: usize,
    /// Cells that other shards, or earlier commands, have yet to run.
    pub pending: usize,
    pub data: Vec<Description>,
    pub settings: serde_json::Value,
    #[serde(skip)]
    pub(super) ranking: Ranking,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub arch: Architecture,
    pub family: &'static str,
    pub input: Input,
    pub head: Head,
    pub hidden_layers: usize,
    pub parameters: usize,
    /// Those of a whole move, on average.
    /// `None` if its family does not count them.
    pub multiply_adds: Option<usize>,
    /// The middle one, if its seeds chose several.
    pub lr: f32,
    /// The mean over its seeds.
    pub samples_seen: Option<u64>,
    pub train_rows: u64,
    /// The time that it was given, if it was trained by the clock.
    pub train_seconds: Option<f64>,
    pub training_seconds: f64,
    pub test_loss: f64,
    pub test_agreement: f64,
    pub test_agreement_ci95: (f64, f64),
    pub test_top3: f64,
    /// On the test positions that no training row has.
    pub unseen_agreement: Option<f64>,
    #[serde(flatten)]
    pub alone: Strength,
    /// `None` for the best row itself.
    pub ratio_to_best: Option<Ratio>,
    pub warnings: Vec<Symptom>,
    pub hybrids: Vec<Hybrid>,
    pub seeds: Vec<CellResult>,
    /// Its place among the rows.
    #[serde(skip)]
    pub(super) number: usize,
    #[serde(skip)]
    pub(super) entry: Entry,
    /// Those of each seed.
    #[serde(skip)]
    pub(super) curves: Vec<Curves>,
}

#[derive(Serialize)]
pub(crate) struct Hybrid {
    #[serde(flatten)]
    pub cut: Cut,
    #[serde(flatten)]
    pub strength: Strength,
}

/// Several seeds' measurements as one.
#[derive(Serialize)]
pub(crate) struct Strength {
    pub mean_lines: Option<f64>,
    pub ci95: (f64, Option<f64>),
    /// The mean of its seeds' lower limits from plain play.
    pub at_least: f64,
    /// Whether the figures rest on one seed.
    pub one_seed: bool,
    /// Splitting if any seed's figure is an estimate.
    pub method: Method,
    pub moves_per_second: f64,
    pub mean_candidates: Option<f64>,
}

fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len() as f64
}

impl Strength {
    /// That of each network from the measurements of its seeds, with their variation pooled.
    fn of_each(networks: &[Vec<&Measurement>]) -> Vec<Self> {
        let estimates =
            |seeds: &Vec<&Measurement>| seeds.iter().map(|seed| seed.estimate()).collect();
        let pooled = pooled_means(&networks.iter().map(estimates).collect::<Vec<_>>());
        let strength = |(seeds, estimate): (&Vec<&Measurement>, Estimate)| Self {
            mean_lines: estimate.mean,
            ci95: estimate.ci95(),
            at_least: mean(seeds, |seed| seed.at_least).min(estimate.low),
            one_seed: seeds.len() == 1,
            method: if seeds.iter().all(|seed| seed.method == Method::Play) {
                Method::Play
            } else {
                Method::Splitting
            },
            moves_per_second: mean(seeds, |seed| seed.moves_per_second),
            mean_candidates: seeds[0]
                .mean_candidates
                .map(|_| mean(seeds, |seed| seed.mean_candidates.unwrap_or(0.0))),
        };
        networks.iter().zip(pooled).map(strength).collect()
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::new(self.mean_lines, self.ci95)
    }

    /// What networks are ranked by: the mean, or its bound if no game ended.
    pub fn rank(&self) -> f64 {
        self.mean_lines.unwrap_or(self.ci95.0)
    }
}

impl Row {
    /// All but what depends on the other rows. `seeds` is not empty.
    fn new(
        (number, entry): (usize, &Entry),
        seeds: Vec<CellResult>,
        alone: Strength,
        (corpus, examples): (&Corpus, &[Example]),
        root: &Path,
    ) -> Self {
        // A training folder that a user has tidied away costs only its curve and its warnings.
        let curves = |seed: &CellResult| {
            Curves::of(&read_metrics(&root.join(&seed.training.model)).unwrap_or_default())
        };
        let curves: Vec<_> = seeds.iter().map(curves).collect();
        let samples = |(seed, curves): (&CellResult, &Curves)| {
            seed.training.samples_seen.or(curves.samples().map(|samples| samples as u64))
        };
        let samples: Option<u64> = seeds.iter().zip(&curves).map(samples).sum();
        let mut rates: Vec<_> = seeds.iter().map(|seed| seed.training.lr).collect();
        rates.sort_by(f32::total_cmp);
        let network = &entry.network;
        Self {
            arch: network.arch.clone(),
            family: network.arch.family_name(),
            input: network.input,
            head: network.head,
            hidden_layers: network.arch.hidden_layers(),
            parameters: network.parameter_count(),
            multiply_adds: cost_of_move(network, examples),
            lr: rates[rates.len() / 2],
            samples_seen: samples.map(|sum| sum / seeds.len() as u64),
            train_rows: entry.train_rows.unwrap_or(corpus.rows(Split::Train)),
            train_seconds: if let Length::Seconds(seconds) = entry.length {
                Some(seconds)
            } else {
                None
            },
            training_seconds: mean(&seeds, |seed| seed.training.training_seconds),
            test_loss: mean(&seeds, |seed| seed.training.test.loss),
            test_agreement: mean(&seeds, |seed| seed.training.test.top1),
            test_agreement_ci95: (0.0, 1.0),
            test_top3: mean(&seeds, |seed| seed.training.test.top3),
            unseen_agreement: (seeds.iter().map(|seed| seed.training.unseen_agreement))
                .sum::<Option<f64>>()
                .map(|sum| sum / seeds.len() as f64),
            number,
            alone,
            ratio_to_best: None,
            warnings: Vec::new(),
            hybrids: Vec::new(),
            seeds,
            entry: entry.clone(),
            curves,
        }
    }

    /// Whether the two differ in nothing but depth.
    pub(super) fn shares_curve_with(&self, other: &Self) -> bool {
        let key = |row: &Self| (row.family, row.input, row.head, row.entry.length, row.train_rows);
        key(self) == key(other) && self.entry.size == other.entry.size
    }
}

impl Comparison {
    /// Reads the results of every cell that any of the sweep's commands has asked for.
    pub(super) fn gather(
        history: &History,
        seed: u64,
        corpus: &Corpus,
        reranker: Option<Measurement>,
        root: &Path,
    ) -> Result<Self> {
        let (mut finished, mut failures, mut own_failures, mut pending) =
            (Vec::new(), Vec::new(), 0, 0);
        let present = history.present();
        for (entry, seeds) in history.entries() {
            let own_seeds =
                if present.entries.contains(entry) { present.settings.seeds } else { 0 };
            let mut results = Vec::new();
            for (number, cell) in Cell::of(entry, seed, seeds).enumerate() {
                let result = cell.result(root)?.filter(|result| result.is_current(root));
                let failure = cell.failure(root);
                pending += usize::from(result.is_none() && failure.is_none());
                own_failures += usize::from(failure.is_some() && number < own_seeds);
                results.extend(result);
                failures.extend(failure);
            }
            finished.extend((!results.is_empty()).then_some((entry, results)));
        }
        let alone =
            finished.iter().map(|(_, seeds)| seeds.iter().map(|seed| &seed.alone).collect());
        let strengths = Strength::of_each(&alone.collect::<Vec<_>>());
        let examples = corpus.sample(Split::Validation, 1000)?;
        let row = |(number, ((entry, seeds), alone))| {
            Row::new((number, entry), seeds, alone, (corpus, &examples), root)
        };
        let mut rows: Vec<_> = finished.into_iter().zip(strengths).enumerate().map(row).collect();
        add_hybrids(&mut rows);
        add_agreement_intervals(&mut rows);
        let guessing = loss_of_guessing(&examples);
        for index in 0..rows.len() {
            rows[index].warnings = symptoms::find(&rows[index], &rows, guessing);
        }
        let ranking = Ranking::of(&rows);
        let best = ranking::strongest(&rows.iter().collect::<Vec<_>>()).map(|row| row.number);
        for index in (0..rows.len()).filter(|&index| Some(index) != best) {
            rows[index].ratio_to_best =
                best.and_then(|best| ranking.ratio(&rows[index], &rows[best]));
        }
        let (rules, data, settings) =
            (corpus.rules, corpus.descriptions(), history.identity.clone());
        Ok(Self {
            rules,
            best,
            rows,
            reranker,
            failures,
            own_failures,
            pending,
            data,
            settings,
            ranking,
        })
    }

    /// The rows in groups that differ only in depth, each from the shallowest.
    pub(super) fn depth_curves(&self) -> Vec<Vec<&Row>> {
        let mut curves: Vec<Vec<&Row>> = Vec::new();
        for row in &self.rows {
            match curves.iter_mut().find(|curve| curve[0].shares_curve_with(row)) {
                Some(curve) => curve.push(row),
                None => curves.push(vec![row]),
            }
        }
        curves.iter_mut().for_each(|curve| curve.sort_by_key(|row| row.hidden_layers));
        curves
    }

    /// Every hybrid that some row has.
    pub(super) fn cuts(&self) -> Vec<Cut> {
        cuts(&self.rows)
    }
}

fn cuts(rows: &[Row]) -> Vec<Cut> {
    distinct(
        rows.iter()
            .flat_map(|row| &row.seeds)
            .flat_map(|seed| &seed.hybrids)
            .map(|hybrid| hybrid.cut),
    )
}

fn add_hybrids(rows: &mut [Row]) {
    for cut in cuts(rows) {
        let (mut having, mut measured) = (Vec::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            let own =
                row.seeds.iter().flat_map(|seed| &seed.hybrids).filter(|hybrid| hybrid.cut == cut);
            let own: Vec<_> = own.map(|hybrid| &hybrid.result).collect();
            if !own.is_empty() {
                having.push(index);
                measured.push(own);
            }
        }
        for (index, strength) in having.into_iter().zip(Strength::of_each(&measured)) {
            rows[index].hybrids.push(Hybrid { cut, strength });
        }
    }
}

/// All seeds meet the same test rows, so the error of that sample is added once, after the seeds'.
fn add_agreement_intervals(rows: &mut [Row]) {
    let exact = |seed: &CellResult| {
        let share = seed.training.test.top1;
        Estimate::new(Some(share), (share, Some(share)))
    };
    let seeds: Vec<_> = rows.iter().map(|row| row.seeds.iter().map(exact).collect()).collect();
    for (row, pooled) in rows.iter_mut().zip(pooled_means(&seeds)) {
        let (share, tested) = (row.test_agreement, row.seeds[0].training.test.rows as f64);
        let sampling = 1.96 * (share * (1.0 - share) / tested).sqrt();
        let error = sampling.hypot(pooled.high.unwrap_or(share) - share);
        row.test_agreement_ci95 = ((share - error).max(0.0), (share + error).min(1.0));
    }
}

/// The validation loss of giving even odds to every placement that does not lose.
fn loss_of_guessing(examples: &[Example]) -> f64 {
    mean(examples, |example| (example.safe.len().max(1) as f64).ln())
}

/// The mean multiply-adds of a move from the positions of `examples`. A first layer that sums rows of
/// weights counts its additions, and an afterstate head makes a pass for each safe placement.
fn cost_of_move(network: &Blueprint, examples: &[Example]) -> Option<usize> {
    let positions: Vec<_> = examples.iter().map(|example| example.position).collect();
    let inputs_on: usize = network.encode_positions(&positions).rows().map(<[u16]>::len).sum();
    let pass = match network.builder() {
        Some(builder) => builder.multiply_adds(network)?,
        None => {
            let program = network.program();
            program.multiply_adds() + program.additions_for_input() * inputs_on / examples.len()
        }
    };
    let placements = mean(examples, |example| example.safe.len() as f64);
    Some(if network.head == Head::Policy { pass } else { (pass as f64 * placements) as usize })
}
