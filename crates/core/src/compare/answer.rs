//! A sweep's results in sentences: the answer, the reasons to doubt it, and what it rests on.

use super::{
    Comparison,
    distinct::distinct,
    ranking::{Verdict, strongest},
    rows::Row,
    symptoms::SymptomKind,
    tables::times,
};
use crate::text::{counted, figure, interval, listed, whole};

/// The most networks that one sentence names. The tables have them all.
const NAMED: usize = 6;

/// The first few of `items`, and the number of the rest.
fn some_of(items: Vec<String>) -> String {
    let rest = items.len().saturating_sub(NAMED);
    listed(items.into_iter().take(NAMED).chain((rest > 0).then(|| format!("{rest} more"))))
}

fn cost(row: &Row) -> String {
    let work =
        row.multiply_adds.map(|count| format!(", {} multiply-adds a move", whole(count as u64)));
    format!(
        "{} parameters{} and {} s of training",
        whole(row.parameters as u64),
        work.unwrap_or_default(),
        figure(row.training_seconds)
    )
}

impl Comparison {
    /// Which network is best, which differences are significant, and what the candidates cost.
    pub fn answer(&self) -> Vec<String> {
        let mut answer = match self.best {
            Some(best) => self.against(&self.rows[best]),
            None if self.rows.is_empty() => return vec!["No cell has finished.".into()],
            None => {
                let bounded = self.rows.iter().filter(|row| row.alone.mean_lines.is_none());
                let named =
                    |row: &Row| format!("{} ({})", self.label(row), interval(row.alone.ci95));
                vec![format!(
                    "Too few games to rank the networks. No game ended on some seeds of {}, so those have only a lower bound. Run again with more --moves, or with --games; nothing is trained again.",
                    some_of(bounded.map(named).collect())
                )]
            }
        };
        let curves = self.depth_curves();
        if curves.len() > 1 {
            answer.extend(curves.iter().filter_map(|curve| self.best_depth(curve)).take(2 * NAMED));
        }
        for flag in self.varied.iter().filter(|&flag| flag != "arch") {
            let groups = self.along(flag);
            answer.extend(
                groups.iter().filter_map(|group| self.best_value(group, flag)).take(2 * NAMED),
            );
        }
        answer.extend(self.inputs_by_family().map(|inputs| {
            format!(
                "The families differ in input ({inputs}), so a gap between two of them may come from the input and not from the architecture. As a control, add mlp or resmlp with the other family's --input, and with the same depths and training."
            )
        }));
        answer
    }

    /// `rows` but for `best`, where the verdict on them is `verdict`.
    fn judged<'a>(&self, rows: &[&'a Row], best: &Row, verdict: Verdict) -> Vec<&'a Row> {
        let others = rows.iter().copied().filter(|row| row.number != best.number);
        others.filter(|row| self.ranking.verdict(row, best) == verdict).collect()
    }

    fn against(&self, best: &Row) -> Vec<String> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by(|a, b| b.alone.rank().total_cmp(&a.alone.rank()));
        let [weaker, close, untested] =
            [Verdict::Weaker, Verdict::NotSignificant, Verdict::OneSeed]
                .map(|verdict| self.judged(&rows, best, verdict));
        let verdict = match rows.len() - 1 {
            0 => "is the only network",
            others if others == weaker.len() => "is best",
            _ => "has the highest mean",
        };
        let lines = match best.alone.mean_lines {
            Some(_) => format!(
                "{} {} (95% interval {})",
                best.alone.mean(),
                if best.alone.points.is_some() { "points a piece" } else { "lines a game" },
                interval(best.alone.estimate().ci95())
            ),
            None => format!("more than {} lines a game", figure(best.alone.ci95.0)),
        };
        let mut answer =
            vec![format!("{} {verdict}: {lines}, for {}.", self.label(best), cost(best))];
        let with_ratios = |rows: &[&Row]| {
            let named = |row: &&Row| match row.ratio_to_best {
                Some(ratio) => format!("{} ({})", self.label(row), times(ratio.ratio)),
                None => self.label(row),
            };
            some_of(rows.iter().map(named).collect())
        };
        if !close.is_empty() {
            let cheapest = close
                .iter()
                .filter(|row| row.multiply_adds.is_some())
                .min_by_key(|row| row.multiply_adds);
            let cheaper = cheapest.filter(|row| row.multiply_adds < best.multiply_adds);
            let cheaper = cheaper.map(|row| {
                format!(" The cheapest choice is {}, at {}.", self.label(row), cost(row))
            });
            answer.push(format!(
                "Not significantly weaker: {}.{}",
                with_ratios(&close),
                cheaper.unwrap_or_default()
            ));
        }
        if !weaker.is_empty() {
            answer.push(format!("Significantly weaker: {}.", with_ratios(&weaker)));
        }
        if !untested.is_empty() {
            answer.push(format!(
                "One seed supports no claim about an architecture, so these are not ranked against it: {}.",
                with_ratios(&untested)
            ));
        }
        answer
    }

    /// The strongest of `group`, and a clause on how far it leads the others, as `name` calls them.
    fn lead<'a>(
        &self,
        group: &[&'a Row],
        name: impl Fn(&Row) -> String,
    ) -> Option<(&'a Row, String)> {
        let best = strongest(group)?;
        let [weaker, close] =
            [Verdict::Weaker, Verdict::NotSignificant].map(|own| self.judged(group, best, own));
        let clauses = [("significantly ahead of", weaker), ("not significantly ahead of", close)];
        let clause = |(words, rows): (&str, Vec<&Row>)| {
            (!rows.is_empty()).then(|| format!("{words} {}", listed(rows.into_iter().map(&name))))
        };
        let clauses: Vec<_> = clauses.into_iter().filter_map(clause).collect();
        (!clauses.is_empty()).then(|| (best, clauses.join(", but ")))
    }

    fn best_depth(&self, curve: &[&Row]) -> Option<String> {
        let (best, lead) = self.lead(curve, |row| row.hidden_layers.to_string())?;
        let depth = counted(best.hidden_layers as u64, "hidden layer");
        Some(format!(
            "{} peaks at {depth} ({} {}): {lead}.",
            self.curve_label(best),
            best.alone.mean(),
            self.rules.objective().unit()
        ))
    }

    fn best_value(&self, group: &[&Row], flag: &str) -> Option<String> {
        let (best, lead) = self.lead(group, |row| row.spelt(flag))?;
        let (name, value) = (self.label_without(best, flag), best.spelt(flag));
        Some(format!(
            "For {name}, the highest mean is with {flag}={value} ({} {}): {lead}.",
            best.alone.mean(),
            self.rules.objective().unit()
        ))
    }

    /// Reasons to doubt the answer.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> =
            SymptomKind::ALL.into_iter().filter_map(|kind| self.warning_of(kind)).collect();
        warnings.extend(
            self.failures
                .iter()
                .map(|failure| format!("Failed: {}: {}", failure.cell, failure.error)),
        );
        let single: Vec<_> =
            self.rows.iter().filter(|row| row.alone.one_seed).map(|row| self.label(row)).collect();
        if !single.is_empty() {
            warnings.push(match single.len() == self.rows.len() {
                true => "Every interval rests on one seed. It holds the noise of the games but not that of training. Run again with --seeds 3; these cells are kept.".into(),
                false => format!("Resting on one seed: {}. The spread between seeds is taken from the other networks.", some_of(single)),
            });
        }
        let measured =
            self.rows.iter().flat_map(|row| &row.seeds).flat_map(|seed| {
                seed.hybrids.iter().map(|hybrid| &hybrid.result).chain([&seed.alone])
            });
        let doubtful: Vec<_> = measured.filter_map(|result| result.warnings.first()).collect();
        warnings.extend(doubtful.first().map(|first| {
            format!(
                "In {}, there was a warning such as: {first}. results.json has them all.",
                counted(doubtful.len() as u64, "measurement")
            )
        }));
        warnings.extend((self.pending > 0).then(|| {
            format!(
                "Unfinished: {}, which a stopped command or another shard has yet to run.",
                counted(self.pending as u64, "cell")
            )
        }));
        warnings
    }

    fn warning_of(&self, kind: SymptomKind) -> Option<String> {
        let case = |row: &Row| {
            let found: Vec<_> =
                row.warnings.iter().filter(|symptom| symptom.kind == kind).collect();
            let seeds = match found.len() {
                count if count == row.seeds.len() => String::new(),
                1 => format!(" on seed {}", found[0].seed),
                _ => format!(" on seeds {}", listed(found.iter().map(|symptom| symptom.seed))),
            };
            Some(format!("{}{seeds} ({})", self.label(row), found.first()?.evidence))
        };
        let cases: Vec<_> = self.rows.iter().filter_map(case).collect();
        let (name, advice) = kind.words();
        let is_plain = |row: &Row| {
            !row.arch.is_residual()
                && row.hidden_layers > 2
                && row.warnings.iter().any(|own| own.kind == kind)
        };
        let family = match kind == SymptomKind::FailedToOptimise && self.rows.iter().any(is_plain) {
            true => " A deep mlp or cnn is hard to train, where resmlp and resnet are not.",
            false => "",
        };
        (!cases.is_empty()).then(|| format!("{name}: {}. {advice}{family}", some_of(cases)))
    }

    /// What the networks were trained on and for how long, and how to read their figures.
    pub fn notes(&self) -> Vec<String> {
        let mut notes =
            vec![format!("Rules: {}.", self.rules), format!("Data: {}.", listed(&self.data))];
        if let Some(first) = self.rows.first() {
            let inputs = distinct(self.rows.iter().map(|row| row.input)).into_iter().map(|input| {
                let takers = self.rows.iter().filter(|row| row.input == input);
                format!("{input} for {}", listed(distinct(takers.map(|row| row.family))))
            });
            notes.push(format!("Input: {}.", inputs.collect::<Vec<_>>().join("; ")));
            let train = &self.settings["compare"]["train"];
            let batches = self.rows.iter().filter_map(|row| row.flags["batch_size"].as_u64());
            let test = match self.rows.iter().all(|row| row.flags["data"] == first.flags["data"]) {
                true => counted(first.seeds[0].training.test.rows, "test row"),
                false => {
                    "each dataset's own test rows, so only strength can be compared across datasets"
                        .into()
                }
            };
            notes.push(format!(
                "Training budget: {}, on {} training rows, in batches of {}. Loss and agreement are on {test}.",
                self.lengths(),
                listed(distinct(self.rows.iter().map(|row| whole(row.train_rows)))),
                listed(distinct(batches.map(whole))),
            ));
            notes.extend(self.other_engines());
            if train.is_object() && train["init"].is_null() {
                notes.push("This sweep was begun by an earlier release, so all its cells keep that release's defaults: --lr 0.004, --clip-norm 0 and --init he.".into());
            }
            let moves =
                distinct(self.rows.iter().flat_map(|row| &row.seeds).map(|seed| seed.alone.moves));
            let ends = distinct(
                [moves.iter().min(), moves.iter().max()]
                    .into_iter()
                    .flatten()
                    .map(|&moves| whole(moves)),
            );
            let method = if self.rules.scoring().is_some() {
                ""
            } else {
                "Figures marked ~ are splitting estimates; the rest were played. "
            };
            notes.push(format!(
                "Measuring budget: each seed of a network took {} moves. {method}Intervals pool the spread between seeds over all networks, and 95% holds for all comparisons together.",
                ends.join(" to ")
            ));
        }
        notes.extend(self.reranker.iter().map(|reranker| {
            format!(
                "The reranker, {}, {} {reranker}.",
                reranker.agent,
                reranker.rules.objective().verb()
            )
        }));
        notes
    }

    /// A note on the families that minolab's kernels do not run.
    fn other_engines(&self) -> Option<String> {
        let runs = |row: &Row| {
            Some(format!("{} runs on {}", row.family, row.entry.network.builder()?.library()))
        };
        let others = distinct(self.rows.iter().filter_map(runs));
        (!others.is_empty()).then(|| {
            format!(
                "Engines: {}. Those training times and moves a second come from another engine than minolab's kernels, so they say as much about the engine as about the architecture.",
                listed(others)
            )
        })
    }

    /// Every length of training in the sweep.
    pub(super) fn lengths(&self) -> String {
        listed(distinct(self.rows.iter().map(|row| row.entry.length)))
    }
}
