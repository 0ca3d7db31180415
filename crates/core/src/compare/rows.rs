//! A sweep's results, with each network's seeds taken together.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    cell::CellResult,
    entry::{Entry, Length},
    symptoms::{Curves, Symptom},
};
use crate::{
    dataset::{Corpus, Example, Split},
    evaluate::{Estimate, Measurement, Method, Points, Ratio, pooled_means},
    learn::read_metrics,
    measured::Cut,
    network::{Architecture, Blueprint, Head, Input},
};

#[derive(Serialize)]
pub(crate) struct Row {
    pub arch: Architecture,
    pub family: &'static str,
    pub input: Input,
    pub head: Head,
    pub hidden_layers: usize,
    /// Its value of each varied flag that has no field of its own.
    #[serde(flatten)]
    pub varied: Map<String, Value>,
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
    /// The value of each of `train`'s flags.
    #[serde(skip)]
    pub(super) flags: Map<String, Value>,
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
    /// If the rules are played for points, which then rank it.
    #[serde(flatten)]
    pub points: Option<Points>,
    /// Whether the figures rest on one seed.
    pub one_seed: bool,
    /// Splitting if any seed's figure is an estimate.
    pub method: Method,
    pub moves_per_second: f64,
    pub mean_candidates: Option<f64>,
}

pub(super) fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len() as f64
}

impl Strength {
    /// That of each network from the measurements of its seeds, with their variation pooled.
    pub(super) fn of_each(networks: &[Vec<&Measurement>]) -> Vec<Self> {
        let pooled = |figure: fn(&Measurement) -> Estimate| {
            let each = |seeds: &Vec<&Measurement>| seeds.iter().map(|seed| figure(seed)).collect();
            pooled_means(&networks.iter().map(each).collect::<Vec<_>>())
        };
        let lines = pooled(Measurement::estimate_of_lines);
        let strength = |((seeds, lines), aimed): ((&Vec<&Measurement>, Estimate), Estimate)| Self {
            mean_lines: lines.mean,
            ci95: lines.ci95(),
            at_least: mean(seeds, |seed| seed.at_least).min(lines.low),
            points: seeds[0].rules.scoring().map(|scoring| {
                let high = aimed.high.map(|high| high.min(scoring.best_rate()));
                Points::new(
                    Estimate { high, ..aimed },
                    mean(seeds, |seed| seed.points.map_or(0.0, |own| own.lost_share)),
                )
            }),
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
        networks.iter().zip(lines).zip(pooled(Measurement::estimate)).map(strength).collect()
    }

    /// That of the objective.
    pub fn estimate(&self) -> Estimate {
        self.points.map_or(Estimate::new(self.mean_lines, self.ci95), Points::estimate)
    }

    /// What networks are ranked by: the mean, or its bound if no game ended.
    pub fn rank(&self) -> f64 {
        self.estimate().mean.unwrap_or(self.ci95.0)
    }
}

impl Row {
    /// All but what depends on the other rows. `seeds` is not empty.
    pub(super) fn new(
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
        let rows_of_data = entry.change("data").and_then(|data| data.rows);
        Self {
            varied: Map::new(),
            flags: Map::new(),
            arch: network.arch.clone(),
            family: network.arch.family_name(),
            input: network.input,
            head: network.head,
            hidden_layers: network.arch.hidden_layers(),
            parameters: network.parameter_count(),
            multiply_adds: cost_of_move(network, examples),
            lr: rates[rates.len() / 2],
            samples_seen: samples.map(|sum| sum / seeds.len() as u64),
            train_rows: entry.train_rows.or(rows_of_data).unwrap_or(corpus.rows(Split::Train)),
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
        key(self) == key(other)
            && (&self.entry.size, &self.entry.changes) == (&other.entry.size, &other.entry.changes)
    }
}

/// The mean multiply-adds of a move from the positions of `examples`. An afterstate head makes a pass
/// for each safe placement.
fn cost_of_move(network: &Blueprint, examples: &[Example]) -> Option<usize> {
    let pass = network.multiply_adds()?;
    let placements = mean(examples, |example| example.safe.len() as f64);
    Some(if network.head == Head::Policy { pass } else { (pass as f64 * placements) as usize })
}
