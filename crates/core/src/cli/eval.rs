//! `minolab eval`.

use super::{
    console::Console,
    flags::{AdversaryFlag, DeviceFlag, GameFlags, OutFlags, ShardFlag},
};
use crate::{
    EvaluateOptions, Evaluated, Result, Setup,
    evaluate::{Measurement, Ratio},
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
    mut_arg("out", |flag| flag.required(false).help("Keep each seed's measurement here; the same command goes on from what it finds")),
    after_help = "Examples:\n  minolab eval tuned champion-10 --height 10\n  minolab eval bcts --method splitting --precision 10% --audit\n  minolab eval policy,rerank=dt10,top-p=0.99 --games 500\n  minolab eval scorer-hold tuned-points --points 100,300,500,800\n  minolab eval champion-10 --games 30 --seeds 3 --out runs/record\n  minolab eval dt10 dt10,search=minimax,nodes=200 --height 10 --dealer worst"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: EvaluateOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    shard: ShardFlag,
    #[command(flatten)]
    adversary: AdversaryFlag,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(mut self, console: &Console) -> Result<()> {
        self.options.eval.adversary = self.adversary.adversary.take();
        let setup =
            Setup { shard: self.shard.shard, ..self.device.added_to(self.out.setup(&self.game)) };
        let found = crate::evaluate(&self.options, &setup, console)?;
        console.result(&found, || self.describe(&found, setup.seed()))
    }

    fn describe(&self, Evaluated { results, pending, .. }: &Evaluated, seed: u64) -> String {
        let named = results.iter().map(|entry| (&*entry.measurement.agent, &entry.measurement));
        let mut text = strengths(&named.collect::<Vec<_>>());
        if *pending > 0 {
            let left = counted(*pending as u64, "measurement");
            text += &format!("Unfinished: {left} left to other shards\n");
        } else if let Some(seeds @ 2..) = self.options.seeds {
            let last = seed.wrapping_add(seeds as u64 - 1);
            text += &format!("Each figure pools seeds {seed} to {last}\n");
        }
        for entry in results {
            let (name, first) = (&entry.measurement.agent, &self.options.agents[0]);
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
            text.extend(entry.labels.describe(name));
        }
        text
    }
}
