//! A sweep's results, with each network's seeds taken together.

use serde::Serialize;

use super::cell::{CellResult, Failure};
use crate::{
    evaluate::{Estimate, Measurement, Method, mean_over_seeds},
    experiment::measured::Cut,
    game::Rules,
    network::{Architecture, Blueprint, Head, Input},
    text::{Table, figure, interval, optional, percent, whole},
};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub rules: Rules,
    pub rows: Vec<Row>,
    /// The reranker alone, once some shard has measured it.
    pub reranker: Option<Measurement>,
    pub failures: Vec<Failure>,
    /// Cells that other shards have yet to run.
    pub pending: usize,
    pub settings: serde_json::Value,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub arch: Architecture,
    pub input: Input,
    pub head: Head,
    pub hidden_layers: usize,
    pub parameters: usize,
    pub training_seconds: f64,
    pub test_loss: f64,
    pub test_agreement: f64,
    pub test_top3: f64,
    #[serde(flatten)]
    pub alone: Strength,
    pub hybrids: Vec<Hybrid>,
    pub seeds: Vec<CellResult>,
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
    /// Splitting if any seed's figure is an estimate.
    pub method: Method,
    pub moves_per_second: f64,
    pub mean_candidates: Option<f64>,
}

fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len() as f64
}

impl Strength {
    fn of(seeds: &[&Measurement]) -> Self {
        let estimate =
            mean_over_seeds(&seeds.iter().map(|seed| seed.estimate()).collect::<Vec<_>>());
        Self {
            mean_lines: estimate.mean,
            ci95: estimate.ci95(),
            method: if seeds.iter().all(|seed| seed.method == Method::Play) {
                Method::Play
            } else {
                Method::Splitting
            },
            moves_per_second: mean(seeds, |seed| seed.moves_per_second),
            mean_candidates: seeds[0]
                .mean_candidates
                .map(|_| mean(seeds, |seed| seed.mean_candidates.unwrap_or(0.0))),
        }
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::new(self.mean_lines, self.ci95)
    }

    /// The mean, marked if it is an estimate, the interval and the speed.
    fn cells(&self) -> [String; 3] {
        let mark = if self.method == Method::Splitting { "~" } else { "" };
        [
            format!("{mark}{}", optional(self.mean_lines)),
            interval(self.ci95),
            figure(self.moves_per_second),
        ]
    }
}

impl Row {
    /// `None` if no seed has finished.
    pub(super) fn of(network: &Blueprint, seeds: Vec<CellResult>) -> Option<Self> {
        let hybrid = |(index, first): (usize, &super::cell::HybridResult)| Hybrid {
            cut: first.cut,
            strength: Strength::of(
                &seeds
                    .iter()
                    .filter_map(|seed| Some(&seed.hybrids.get(index)?.result))
                    .collect::<Vec<_>>(),
            ),
        };
        Some(Self {
            hybrids: seeds.first()?.hybrids.iter().enumerate().map(hybrid).collect(),
            arch: network.arch.clone(),
            input: network.input,
            head: network.head,
            hidden_layers: network.arch.hidden_layers(),
            parameters: network.parameter_count(),
            training_seconds: mean(&seeds, |seed| seed.training_seconds),
            test_loss: mean(&seeds, |seed| seed.test.loss),
            test_agreement: mean(&seeds, |seed| seed.test.top1),
            test_top3: mean(&seeds, |seed| seed.test.top3),
            alone: Strength::of(&seeds.iter().map(|seed| &seed.alone).collect::<Vec<_>>()),
            seeds,
        })
    }
}

impl Comparison {
    /// The input and the head of `row`, as far as the rows differ in them, each after a space.
    pub(super) fn variant(&self, row: &Row) -> String {
        let input = self
            .rows
            .iter()
            .any(|other| other.input != row.input)
            .then(|| format!(" {}", row.input));
        let head =
            self.rows.iter().any(|other| other.head != row.head).then(|| format!(" {}", row.head));
        input.into_iter().chain(head).collect()
    }

    pub(super) fn label(&self, row: &Row) -> String {
        format!("{}{}", row.arch, self.variant(row))
    }

    /// The networks alone, and then as hybrids.
    pub fn tables(&self) -> Vec<Table> {
        let alone = |row: &Row| {
            let facts = [
                self.label(row),
                row.seeds.len().to_string(),
                whole(row.parameters as u64),
                figure(row.training_seconds),
                format!("{:.4}", row.test_loss),
                percent(row.test_agreement),
            ];
            facts.into_iter().chain(row.alone.cells()).collect()
        };
        let hybrids = self.rows.iter().flat_map(|row| {
            row.hybrids.iter().map(|Hybrid { cut, strength }| {
                [self.label(row), cut.to_string(), optional(strength.mean_candidates)]
                    .into_iter()
                    .chain(strength.cells())
                    .collect()
            })
        });
        vec![
            Table::new(
                &[
                    "network",
                    "seeds",
                    "parameters",
                    "train s",
                    "test loss",
                    "agreement",
                    "lines alone",
                    "95% interval",
                    "moves/s",
                ],
                self.rows.iter().map(alone).collect(),
            ),
            Table::new(
                &["hybrid", "selection", "candidates", "lines", "95% interval", "moves/s"],
                hybrids.collect(),
            ),
        ]
    }

    /// What a reader of the tables must know.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = vec![
            format!("Rules: {}.", self.rules),
            "Figures marked ~ are splitting estimates; the rest were played. With several seeds, intervals cover their variation.".into(),
        ];
        notes.extend(
            self.reranker
                .iter()
                .map(|reranker| format!("The reranker, {}, clears {reranker}.", reranker.agent)),
        );
        let measured =
            self.rows.iter().flat_map(|row| &row.seeds).flat_map(|seed| {
                seed.hybrids.iter().map(|hybrid| &hybrid.result).chain([&seed.alone])
            });
        let doubtful = measured.filter(|result| !result.warnings.is_empty()).count();
        notes.extend(
            (doubtful > 0).then(|| {
                format!("{doubtful} measurements carry warnings, which results.json gives.")
            }),
        );
        notes.extend(
            (self.pending > 0).then(|| format!("{} cells are left to other shards.", self.pending)),
        );
        notes.extend(
            self.failures
                .iter()
                .map(|failure| format!("Failed: {}: {}", failure.cell, failure.error)),
        );
        notes
    }

    /// One row for each network, unrounded. Each hybrid adds columns named after its setting.
    pub(super) fn flat_table(&self) -> Table {
        let number = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
        let strength = |strength: &Strength| {
            let [lines, low, high, speed] = [
                strength.mean_lines,
                Some(strength.ci95.0),
                strength.ci95.1,
                Some(strength.moves_per_second),
            ]
            .map(number);
            [lines, low, high, strength.method.to_string(), speed]
        };
        let strength_names = ["mean_lines", "ci95_low", "ci95_high", "method", "moves_per_second"];
        let mut table = Table::new(
            &[
                "arch",
                "input",
                "head",
                "hidden_layers",
                "parameters",
                "seeds",
                "training_seconds",
                "test_loss",
                "test_agreement",
                "test_top3",
            ],
            Vec::new(),
        );
        table.header.extend(strength_names.map(String::from));
        for Hybrid { cut, .. } in self.rows.iter().take(1).flat_map(|row| &row.hybrids) {
            let (key, p) = cut.parts();
            table.header.extend(
                strength_names
                    .iter()
                    .chain(&["mean_candidates"])
                    .map(|name| format!("{}_{p}_{name}", key.replace('-', "_"))),
            );
        }
        for row in &self.rows {
            let mut cells = vec![row.arch.to_string(), row.input.to_string(), row.head.to_string()];
            cells.extend(
                [row.hidden_layers, row.parameters, row.seeds.len()].map(|count| count.to_string()),
            );
            cells.extend(
                [row.training_seconds, row.test_loss, row.test_agreement, row.test_top3]
                    .map(|value| value.to_string()),
            );
            cells.extend(strength(&row.alone));
            cells.extend(row.hybrids.iter().flat_map(|hybrid| {
                strength(&hybrid.strength)
                    .into_iter()
                    .chain([number(hybrid.strength.mean_candidates)])
            }));
            cells.resize(table.header.len(), String::new());
            table.rows.push(cells);
        }
        table
    }
}
