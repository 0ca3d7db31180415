//! `minolab tune`.

use serde_json::json;

use super::{
    console::Console,
    eval::strengths,
    flags::{GameFlags, OutFlags},
};
use crate::{
    Result,
    agent::{Player, on_cpu},
    evaluate::{EvalSettings, measure},
    game::Rules,
    paths::Shown,
    text::Table,
    tune::TuneOptions,
};

/// Evolve a heuristic's weights from random ones
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab tune --features dt --height 10 --out weights.json\n  minolab tune --preset thesis --reduced --out reduced.json\n  minolab tune --optimizer cma-es --out cma.json\n  minolab tune --objective points --dealer bag --hold --out points.json"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: TuneOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    game: GameFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let (setup, name) = (self.out.setup(&self.game), self.out.path().shown());
        let (tuned, rules) =
            (crate::tune(&self.options, &setup, console)?, setup.rules.over(Rules::default())?);
        let [lines, points] = [30_000_000, 1_000_000].map(|moves| rules.moves_for_budget(moves));
        let budget = EvalSettings::default().or_budget(rules, (0.07, lines), points);
        let player = Player::of(&name, tuned.heuristic.clone().into(), &on_cpu)?;
        let result = measure(&*player.agent, &name, rules, &budget, setup.seed(), console)?;
        let moves = tuned.history.last().map(|last| last.moves);
        let summary = json!({ "out": name, "heuristic": tuned.heuristic, "generations": tuned.history.len(), "moves": moves, "stopped": tuned.stopped, "result": result });
        console.result(&summary, || {
            let weights =
                tuned.heuristic.features().names().into_iter().zip(tuned.heuristic.weights());
            let rows =
                weights.map(|(feature, weight)| vec![feature.into(), format!("{weight:.5}")]);
            let table = Table::new(&["feature", "weight"], rows.collect());
            format!("{table}\n{}", strengths(&[(&name, &result)]))
        })
    }
}
