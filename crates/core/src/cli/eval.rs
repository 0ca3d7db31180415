//! `minolab eval`.

use std::{cell::OnceCell, path::PathBuf};

use serde::Serialize;

use super::{
    agreement::{Exam, Marks},
    console::Console,
    flags::{AdversaryFlag, DeviceFlag, SeedFlag, warn_about},
};
use crate::{
    Destination, Result, Shard,
    agent::Player,
    dataset::{Corpus, Split},
    device::load_player,
    error::require,
    evaluate::{EvalSettings, Measurement, Method, Ratio},
    game::{RuleChoices, Rules},
    measured::{Evaluation, Gauge},
    settings::{self, within},
    text::{counted, figure, interval},
};

/// Named measurements, under their rules and above their warnings.
pub(super) fn strengths(results: &[(&str, &Measurement)]) -> String {
    let rules = results.first().map_or(String::new(), |(_, result)| match &result.adversary {
        Some(judge) => format!("Rules: {}; {judge} says which is worst\n", result.rules),
        None => format!("Rules: {}\n", result.rules),
    });
    let warnings: String =
        Measurement::all_warnings(results).iter().map(|warning| format!("{warning}\n")).collect();
    format!("{rules}{}{warnings}", Measurement::table(results))
}

/// Measure the strength and speed of agents
///
/// It stops at the first of --games, --seconds, --moves and --precision that it meets. With none,
/// it stops at ±5%, or for points at 1,000 games, or after 60 seconds for each agent.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab eval tuned champion-10 --height 10\n  minolab eval bcts --method splitting --precision 10% --audit\n  minolab eval policy,rerank=dt10,top-p=0.99 --games 500\n  minolab eval scorer-hold tuned-points --points 100,300,500,800\n  minolab eval champion-10 --games 30 --seeds 3 --out runs/record\n  minolab eval dt10 dt10,search=minimax,nodes=200 --height 10 --dealer worst"
)]
pub(super) struct Args {
    /// SOURCE[,key=value...]: a built-in name, weights file, model file or training folder, then
    /// any of depth, shortlist, beam, rerank, top-p, min-p, search, nodes, ms, prior and exploration
    #[arg(value_name = "AGENT", required = true)]
    agents: Vec<String>,
    /// Also give agreement with this dataset's labels
    #[arg(long, value_name = "DIR")]
    data: Vec<PathBuf>,
    /// The split of --data to compare with [default: test, or else the split that it has]
    #[arg(long, value_enum, ignore_case = true, requires = "data")]
    split: Option<Split>,
    /// Measure on this many seeds, counting up from --seed, and pool them. Each has the whole budget
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = settings::size)]
    seeds: usize,
    /// Keep each seed's measurement here; the same command goes on from what it finds
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace what --out holds if it was made with other settings
    #[arg(long, requires = "out")]
    force: bool,
    /// Take only this share of the measurements; I counts from 0 or from 1
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    /// Play, and list each game's lines, and any points, in the JSON; `watch --game N --end` shows how one ended
    #[arg(long, conflicts_with_all = ["audit", "seeds", "out"])]
    each_game: bool,
    #[command(flatten)]
    settings: EvalSettings,
    #[command(flatten)]
    adversary: AdversaryFlag,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    measurement: Measurement,
    ratio_to_first: Option<Ratio>,
    #[serde(flatten)]
    marks: Marks,
    game_lines: Option<Vec<Option<u64>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    game_points: Option<Vec<u64>>,
    /// Those that were pooled, if several were asked for.
    seeds: Option<Vec<Measurement>>,
}

#[derive(Serialize)]
struct Results {
    rules: Rules,
    results: Vec<Entry>,
    /// Measurements that other shards have yet to take.
    pending: usize,
}

impl Args {
    pub fn run(mut self, console: &Console) -> Result<()> {
        self.settings.adversary = self.adversary.adversary.clone();
        within("--seeds", self.seeds, 1..=1000)?;
        if self.each_game {
            require!(
                self.settings.method != Method::Splitting,
                "splitting plays no games, so it cannot go with --each-game"
            );
            self.settings.method = Method::Play;
        }
        self.settings.check()?;
        let device = OnceCell::new();
        let players = self
            .agents
            .iter()
            .map(|spec| load_player(spec, self.device.choice(), &device, console))
            .collect::<Result<Vec<_>>>()?;
        let mut rules = Player::rules_for(&players.iter().collect::<Vec<_>>(), self.rules)?;
        let mut exam = None;
        if !self.data.is_empty() {
            let fixed = players.iter().any(|player| player.made_for().is_some()).then_some(rules);
            let mut board = fixed.map_or(self.rules, RuleChoices::from).of_board();
            // A hold changes what an action means, so files that record no rules follow the games in that.
            board.hold = rules
                .has_hold()
                .then_some(true)
                .filter(|_| !self.data.iter().any(|path| Corpus::records_rules(path)));
            let data = Corpus::open(&self.data, board)?;
            data.warn(console);
            let usual =
                players.iter().find_map(|player| player.usual_rules()).unwrap_or(data.rules);
            rules = RuleChoices {
                height: Some(data.rules.height()),
                overflow: Some(data.rules.overflow()),
                ..self.rules
            }
            .over(usual)?;
            exam = Some(Exam::new(data, self.split)?);
        }
        self.settings.check_for(rules)?;
        players.iter().for_each(|player| warn_about(player, rules, console));

        let (settings, seed) = (&self.settings, self.seed.seed);
        let gauge = Gauge { rules, settings, unrecorded: None, seed, progress: console };
        let mut evaluation = Evaluation::new(&players, gauge, self.seeds);
        if let Some(out) = &self.out {
            let out = Destination::new(out).force(self.force);
            evaluation = evaluation.kept_in(&out, self.shard.unwrap_or(Shard::WHOLE))?;
        }
        let results =
            evaluation.run(|measured| self.conclude(rules, &players, measured, exam.as_ref()))?;
        console.result(&results, || self.describe(&results, exam.as_ref()))
    }

    fn conclude(
        &self,
        rules: Rules,
        players: &[Player],
        measured: Vec<Vec<Measurement>>,
        exam: Option<&Exam>,
    ) -> Result<Results> {
        let pending = measured.iter().map(|seeds| self.seeds - seeds.len()).sum();
        let first = Measurement::pooled(&measured[0]);
        let mut results = Vec::new();
        for (index, (player, seeds)) in players.iter().zip(measured).enumerate() {
            let Some(mut measurement) = Measurement::pooled(&seeds) else { continue };
            let marks = exam.map(|exam| exam.mark(player)).transpose()?.unwrap_or_default();
            measurement.warnings.extend(marks.warning(player));
            results.push(Entry {
                ratio_to_first: (first.as_ref().filter(|_| index > 0))
                    .and_then(|first| measurement.ratio_to(first)),
                marks,
                game_lines: self.each_game.then(|| measurement.each_game()),
                game_points: measurement
                    .points
                    .filter(|_| self.each_game)
                    .map(|_| measurement.game_points.clone()),
                seeds: (self.seeds > 1).then_some(seeds),
                measurement,
            });
        }
        Ok(Results { rules, results, pending })
    }

    fn describe(&self, Results { results, pending, .. }: &Results, exam: Option<&Exam>) -> String {
        let mut text = strengths(
            &results
                .iter()
                .map(|entry| (entry.measurement.agent.as_str(), &entry.measurement))
                .collect::<Vec<_>>(),
        );
        if *pending > 0 {
            let left = counted(*pending as u64, "measurement");
            text += &format!("Unfinished: {left} left to other shards\n");
        } else if self.seeds > 1 {
            let (first, more) = (self.seed.seed, self.seeds as u64 - 1);
            text += &format!("Each figure pools seeds {first} to {}\n", first.wrapping_add(more));
        }
        for entry in results {
            let (name, first) = (&entry.measurement.agent, &self.agents[0]);
            let aim = entry.measurement.rules.objective();
            if let Some(Ratio { ratio, ci95, significant, .. }) = entry.ratio_to_first {
                let verdict = if significant { "" } else { "; the difference is not significant" };
                text += &format!(
                    "{name} {} {} times the {aim} of {first} ({}){verdict}\n",
                    aim.verb(),
                    figure(ratio),
                    interval((ci95.0, Some(ci95.1)))
                );
            }
            let games = entry.game_lines.iter().flatten().enumerate();
            let ended = games.filter_map(|(number, lines)| Some(((*lines)?, number)));
            if let Some((points, number)) = entry.game_points.iter().flatten().zip(0..).min() {
                text += &format!(
                    "{name}'s worst game is number {number}, with {}; --json lists them all\n",
                    counted(*points, "point")
                );
            } else if let Some((lines, number)) = ended.min() {
                text += &format!(
                    "{name}'s shortest game is number {number}, with {}; --json lists them all\n",
                    counted(lines, "line")
                );
            }
            text.extend(exam.map(|exam| exam.describe(name, &entry.marks)));
        }
        text
    }
}
