//! A sweep's results as tables.

use super::{
    Comparison,
    distinct::distinct,
    ranking::Verdict,
    rows::{Hybrid, Row, Strength},
    vary::{LISTED, spelling},
};
use crate::{
    evaluate::{Estimate, Method},
    game::Objective,
    settings::name_of,
    text::{Table, counted, figure, interval, listed, optional, percent, whole},
};

impl Strength {
    /// The mean, marked if it is an estimate.
    pub(super) fn mean(&self) -> String {
        let mark = if self.method == Method::Splitting { "~" } else { "" };
        format!("{mark}{}", optional(self.estimate().mean))
    }

    /// The mean, the interval, the limit from plain play or the share lost, and the speed.
    fn cells(&self) -> [String; 4] {
        let caveat = if self.one_seed { ", one seed" } else { "" };
        let third = self.points.map_or(figure(self.at_least), |own| percent(own.lost_share));
        [
            self.mean(),
            interval(self.estimate().ci95()) + caveat,
            third,
            figure(self.moves_per_second),
        ]
    }

    fn unrounded(&self) -> [String; 5] {
        let Estimate { mean, low, high } = self.estimate();
        let (method, speed) = (self.method.to_string(), self.moves_per_second.to_string());
        [or_blank(mean), low.to_string(), or_blank(high), method, speed]
    }
}

/// A ratio, to two digits however small it is.
pub(super) fn times(ratio: f64) -> String {
    let decimals = (1.0 - ratio.log10().floor()).clamp(2.0, 12.0) as usize;
    format!("{ratio:.decimals$}×")
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

impl Comparison {
    /// What tells `row` from others of its architecture, as far as the rows differ in it, and but
    /// for the flag that is `shown` elsewhere.
    fn variant(&self, row: &Row, shown: &str) -> String {
        let any = |differs: &dyn Fn(&Row) -> bool| self.rows.iter().any(differs);
        let parts = [
            (shown != "input"
                && any(&|other| other.family == row.family && other.input != row.input))
            .then(|| format!(" {}", row.input)),
            (shown != "head" && any(&|other| other.head != row.head))
                .then(|| format!(" {}", row.head)),
            (!["samples-seen", "epochs"].contains(&shown)
                && any(&|other| other.entry.length != row.entry.length))
            .then(|| format!(" for {}", row.entry.length)),
            (shown != "train-rows" && any(&|other| other.entry.train_rows != row.entry.train_rows))
                .then(|| format!(" on {}", counted(row.train_rows, "row"))),
        ];
        let is_own = |flag: &&String| {
            !LISTED.contains(&flag.as_str()) && !["epochs", shown].contains(&flag.as_str())
        };
        let varied = (self.varied.iter().filter(is_own))
            .filter(|flag| any(&|other| other.entry.change(flag) != row.entry.change(flag)))
            .map(|flag| format!(" {flag}={}", row.spelt(flag)));
        parts.into_iter().flatten().chain(varied).collect()
    }

    pub(super) fn label(&self, row: &Row) -> String {
        self.label_without(row, "")
    }

    /// The name of the rows that differ from `row` only in `flag`.
    pub(super) fn label_without(&self, row: &Row, flag: &str) -> String {
        let network = if flag == "arch" { "the networks".into() } else { row.arch.to_string() };
        network + &self.variant(row, flag)
    }

    /// The name of the rows that differ from `row` only in depth.
    pub(super) fn curve_label(&self, row: &Row) -> String {
        let variant = self.variant(row, "");
        let named = format!(" {}", row.input);
        match self.inputs_by_family() {
            Some(_) => {
                let rest = variant.strip_prefix(&named).unwrap_or(&variant);
                format!("{} {}{rest} ({} input)", row.family, row.entry.size, row.input)
            }
            None => format!("{} {}{variant}", row.family, row.entry.size),
        }
    }

    /// Each input with the families that take it, if they do not all take the same ones.
    pub(super) fn inputs_by_family(&self) -> Option<String> {
        let families = distinct(self.rows.iter().map(|row| row.family));
        let takers = |input| {
            let rows = self.rows.iter().filter(move |row| row.input == input);
            (input, distinct(rows.map(|row| row.family)))
        };
        let inputs: Vec<_> =
            distinct(self.rows.iter().map(|row| row.input)).into_iter().map(takers).collect();
        let words = inputs.iter().map(|(input, takers)| format!("{input} for {}", listed(takers)));
        (inputs.iter().any(|(_, takers)| takers.len() < families.len()))
            .then(|| words.collect::<Vec<_>>().join("; "))
    }

    /// The networks' strength, their training and cost, and then any hybrids.
    pub fn tables(&self) -> Vec<Table> {
        let strength = |row: &Row| {
            let [lines, interval, at_least, _] = row.alone.cells();
            let ratio = row.ratio_to_best.map_or("-".into(), |ratio| times(ratio.ratio));
            let verdict = match self.best.map(|best| &self.rows[best]) {
                None => "",
                Some(best) if best.number == row.number => "highest",
                Some(best) => match self.ranking.verdict(row, best) {
                    Verdict::Weaker => "weaker",
                    Verdict::NotSignificant => "not significant",
                    Verdict::OneSeed => "too few seeds",
                },
            };
            let error = 100.0 * (row.test_agreement_ci95.1 - row.test_agreement);
            let agreement = format!("{} ± {error:.1}", percent(row.test_agreement));
            let (seeds, loss) = (row.seeds.len().to_string(), format!("{:.4}", row.test_loss));
            let (name, unseen) =
                (self.label(row), row.unseen_agreement.map_or("-".into(), percent));
            vec![
                name,
                seeds,
                loss,
                agreement,
                unseen,
                lines,
                interval,
                at_least,
                ratio,
                verdict.into(),
            ]
        };
        let cost = |row: &Row| {
            let kinds =
                distinct(row.warnings.iter().map(|symptom| symptom.kind.words().0.to_lowercase()));
            vec![
                self.label(row),
                whole(row.parameters as u64),
                row.multiply_adds.map_or("-".into(), |count| whole(count as u64)),
                figure(row.alone.moves_per_second),
                row.samples_seen.map_or("-".into(), whole),
                figure(row.training_seconds),
                row.lr.to_string(),
                kinds.join(", "),
            ]
        };
        let hybrids = self.rows.iter().flat_map(|row| {
            row.hybrids.iter().map(|Hybrid { cut, strength }| {
                [self.label(row), cut.to_string(), optional(strength.mean_candidates)]
                    .into_iter()
                    .chain(strength.cells())
                    .collect()
            })
        });
        let aim = self.rules.objective();
        let (alone, third) =
            (format!("{aim} alone"), if aim == Objective::Points { "lost" } else { "at least" });
        let mut tables = vec![
            Table::new(
                &[
                    "network",
                    "seeds",
                    "test loss",
                    "agreement",
                    "on unseen",
                    &alone,
                    "95% interval",
                    third,
                    "against best",
                    "",
                ],
                self.rows.iter().map(strength).collect(),
            ),
            Table::new(
                &[
                    "cost",
                    "parameters",
                    "multiply-adds",
                    "moves/s",
                    "samples",
                    "train s",
                    "rate",
                    "",
                ],
                self.rows.iter().map(cost).collect(),
            ),
            Table::new(
                &[
                    "hybrid",
                    "selection",
                    "candidates",
                    &aim.to_string(),
                    "95% interval",
                    third,
                    "moves/s",
                ],
                hybrids.collect(),
            ),
        ];
        tables.retain(|table| !table.rows.is_empty());
        tables
    }

    /// One row for each network, unrounded. Each hybrid adds columns named after its setting.
    pub(super) fn flat_table(&self) -> Table {
        type Column = (&'static str, fn(&Row) -> String);
        const FIRST: [Column; 10] = [
            ("arch", |row| row.arch.to_string()),
            ("input", |row| row.input.to_string()),
            ("head", |row| row.head.to_string()),
            ("hidden_layers", |row| row.hidden_layers.to_string()),
            ("parameters", |row| row.parameters.to_string()),
            ("seeds", |row| row.seeds.len().to_string()),
            ("training_seconds", |row| row.training_seconds.to_string()),
            ("test_loss", |row| row.test_loss.to_string()),
            ("test_agreement", |row| row.test_agreement.to_string()),
            ("test_top3", |row| row.test_top3.to_string()),
        ];
        let for_points = self.rules.scoring().is_some();
        let strength = match for_points {
            true => [
                "points_per_piece",
                "points_ci95_low",
                "points_ci95_high",
                "method",
                "moves_per_second",
            ],
            false => ["mean_lines", "ci95_low", "ci95_high", "method", "moves_per_second"],
        };
        const LAST: [Column; 13] = [
            ("family", |row| row.family.into()),
            ("lr", |row| row.lr.to_string()),
            ("multiply_adds", |row| {
                row.multiply_adds.map(|count| count.to_string()).unwrap_or_default()
            }),
            ("samples_seen", |row| or_blank(row.samples_seen)),
            ("train_rows", |row| row.train_rows.to_string()),
            ("train_seconds", |row| or_blank(row.train_seconds)),
            ("test_agreement_ci95_low", |row| row.test_agreement_ci95.0.to_string()),
            ("test_agreement_ci95_high", |row| row.test_agreement_ci95.1.to_string()),
            ("ratio_to_best", |row| or_blank(row.ratio_to_best.map(|ratio| ratio.ratio))),
            ("significant", |row| or_blank(row.ratio_to_best.map(|ratio| ratio.significant))),
            ("warnings", |row| {
                distinct(row.warnings.iter().map(|symptom| name_of(symptom.kind))).join(" ")
            }),
            ("at_least", |row| row.alone.at_least.to_string()),
            ("unseen_agreement", |row| or_blank(row.unseen_agreement)),
        ];
        let cuts = self.cuts();
        let mut header: Vec<_> =
            FIRST.map(|column| column.0).into_iter().chain(strength).map(String::from).collect();
        for (key, p) in cuts.iter().map(|cut| cut.parts()) {
            let names = strength.into_iter().chain(["mean_candidates"]);
            header.extend(names.map(|name| format!("{}_{p}_{name}", key.replace('-', "_"))));
        }
        header.extend(LAST.map(|column| column.0.into()));
        header.extend(for_points.then(|| "lost_share".into()));
        header.extend(self.rows.iter().take(1).flat_map(|row| row.varied.keys().cloned()));
        let cells = |row: &Row| {
            let mut cells: Vec<_> = FIRST.map(|column| column.1(row)).into();
            cells.extend(row.alone.unrounded());
            for &cut in &cuts {
                let hybrid = row
                    .hybrids
                    .iter()
                    .find(|hybrid| hybrid.cut == cut)
                    .map(|hybrid| &hybrid.strength);
                cells.extend(hybrid.map(Strength::unrounded).unwrap_or_default());
                cells.push(or_blank(hybrid.and_then(|hybrid| hybrid.mean_candidates)));
            }
            cells.extend(LAST.map(|column| column.1(row)));
            cells.extend(row.alone.points.map(|own| own.lost_share.to_string()));
            cells.extend(row.varied.values().map(spelling));
            cells
        };
        Table { header, rows: self.rows.iter().map(cells).collect() }
    }
}
