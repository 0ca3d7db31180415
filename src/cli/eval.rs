//! `minolab eval`.

use std::{cell::OnceCell, path::PathBuf};

use serde::Serialize;
use serde_json::json;

use super::{
    Console,
    flags::{DealerFlags, DeviceFlag, RuleFlags, SeedFlag, warn_about},
};
use crate::{
    Result,
    dataset::{Corpus, Labels, Split},
    error::require,
    evaluate::{EvalSettings, Measurement, Method, Ratio, measure},
    game::Dealer,
    learn::load_player,
    text::{counted, figure, interval, percent, whole},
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
/// it stops at ±5% or after 60 seconds for each agent.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab eval tuned champion-10 --height 10\n  minolab eval bcts --method splitting --precision 10% --audit\n  minolab eval policy,rerank=dt10,top-p=0.99 --games 500\n  minolab eval dt10 dt10,search=minimax,nodes=200 --height 10 --dealer worst"
)]
pub(super) struct Args {
    /// SOURCE[,key=value...]: a built-in name, weights file, model file or training folder, then
    /// any of depth, shortlist, beam, rerank, top-p, min-p, search, nodes, ms, prior and exploration
    #[arg(value_name = "AGENT", required = true)]
    agents: Vec<String>,
    /// Also give agreement with this dataset's labels
    #[arg(long, value_name = "DIR")]
    data: Vec<PathBuf>,
    /// The split of --data to compare with
    #[arg(long, value_enum, ignore_case = true, default_value = "test", requires = "data")]
    split: Split,
    /// Play, and list each game's lines in the JSON; `watch --game N --end` shows how one ended
    #[arg(long, conflicts_with = "audit")]
    each_game: bool,
    #[command(flatten)]
    settings: EvalSettings,
    #[command(flatten)]
    dealer: DealerFlags,
    #[command(flatten)]
    rules: RuleFlags,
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
    agreement: Option<f64>,
    top3_agreement: Option<f64>,
    game_lines: Option<Vec<Option<u64>>>,
}

impl Args {
    pub fn run(mut self, console: &Console) -> Result<()> {
        self.settings.adversary = self.dealer.adversary.clone();
        self.settings.check()?;
        if self.each_game {
            require!(
                self.settings.method != Method::Splitting,
                "splitting plays no games, so it cannot go with --each-game"
            );
            self.settings.method = Method::Play;
        }
        let splitting =
            |settings: &EvalSettings| (settings.replicas, settings.boards, settings.burn_in);
        let plays = self.settings.method == Method::Play
            || self.settings.games.is_some()
            || self.dealer.dealer == Dealer::Worst;
        require!(
            !plays || splitting(&self.settings) == splitting(&EvalSettings::default()),
            "--replicas, --boards and --burn-in are for splitting, so they cannot go with --games, --method play or --dealer worst"
        );
        let device = OnceCell::new();
        let players = self
            .agents
            .iter()
            .map(|spec| load_player(spec, self.device.device, &device, console))
            .collect::<Result<Vec<_>>>()?;
        let mut rules = self.rules.for_players(&players.iter().collect::<Vec<_>>())?;
        let mut corpus = None;
        if !self.data.is_empty() {
            let fixed = players.iter().any(|player| player.made_for().is_some()).then_some(rules);
            let data = Corpus::open(
                &self.data,
                self.rules.height.or(fixed.map(|rules| rules.height())),
                self.rules.overflow.or(fixed.map(|rules| rules.overflow())),
            )?;
            data.warn(console);
            data.verify().and(data.need(self.split))?;
            (rules, corpus) = (data.rules, Some(data));
        }
        let rules = self.dealer.over(rules)?;

        let mut entries: Vec<Entry> = Vec::new();
        for player in &players {
            warn_about(player, rules, console);
            let agreement = corpus
                .as_ref()
                .map(|corpus| corpus.agreement(self.split, &**player, Labels::Hard))
                .transpose()?;
            let measurement =
                measure(&**player, player.name(), rules, &self.settings, self.seed.seed, console)?;
            let ratio_to_first =
                entries.first().and_then(|first| measurement.ratio_to(&first.measurement));
            entries.push(Entry {
                game_lines: self.each_game.then(|| measurement.each_game()),
                measurement,
                ratio_to_first,
                agreement: agreement.map(|found| found.top1),
                top3_agreement: agreement.map(|found| found.top3),
            });
        }
        let rows = corpus.map_or(0, |corpus| corpus.rows(self.split));
        console.result(&json!({ "rules": rules, "results": entries }), || {
            self.describe(&entries, rows)
        })
    }

    fn describe(&self, entries: &[Entry], rows: u64) -> String {
        let mut text = strengths(
            &entries
                .iter()
                .map(|entry| (entry.measurement.agent.as_str(), &entry.measurement))
                .collect::<Vec<_>>(),
        );
        for entry in entries {
            let (name, first) = (&entry.measurement.agent, &entries[0].measurement.agent);
            if let Some(Ratio { ratio, ci95, significant, .. }) = entry.ratio_to_first {
                let verdict = if significant { "" } else { "; the difference is not significant" };
                text += &format!(
                    "{name} clears {} times the lines of {first} ({}){verdict}\n",
                    figure(ratio),
                    interval((ci95.0, Some(ci95.1)))
                );
            }
            let games = entry.game_lines.iter().flatten().enumerate();
            let ended = games.filter_map(|(number, lines)| Some(((*lines)?, number)));
            if let Some((lines, number)) = ended.min() {
                text += &format!(
                    "{name}'s shortest game is number {number}, with {}; --json lists them all\n",
                    counted(lines, "line")
                );
            }
            if let Some((top1, top3)) = entry.agreement.zip(entry.top3_agreement) {
                text += &format!(
                    "{name} agrees with {} of {} {} labels ({} in its top 3)\n",
                    percent(top1),
                    whole(rows),
                    self.split,
                    percent(top3)
                );
            }
        }
        text
    }
}
