//! `minolab tune`.

use clap::{ArgMatches, parser::ValueSource};
use serde_json::json;

use super::{
    console::Console,
    eval::strengths,
    flags::{OutFlags, SeedFlag, refuse_idle, typed_over},
};
use crate::{
    Result,
    agent::{Player, on_cpu},
    error::require,
    evaluate::{EvalSettings, measure},
    game::{RuleChoices, Rules},
    text::Table,
    tune::{Fitness, TuneSettings, tune},
};

/// Evolve a heuristic's weights from random ones
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab tune --features dt --height 10 --out weights.json\n  minolab tune --preset thesis --reduced --out reduced.json\n  minolab tune --optimizer cma-es --out cma.json\n  minolab tune --objective points --dealer bag --hold --out points.json"
)]
pub(super) struct Args {
    #[command(flatten)]
    out: OutFlags,
    /// Settings to start from; other flags override them
    #[arg(long, value_enum, ignore_case = true, default_value = "default")]
    preset: Preset,
    #[command(flatten)]
    settings: TuneSettings,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// The defaults shown here
    Default,
    /// The genetic algorithm of Larrodera's thesis
    Thesis,
}

impl Args {
    pub fn run(self, matches: &ArgMatches, console: &Console) -> Result<()> {
        let (rules, name) =
            (self.rules.over(Rules::default())?, self.out.out.display().to_string());
        let mut settings = match self.preset {
            Preset::Default if rules.scoring().is_some() => {
                typed_over(&TuneSettings::for_rules(rules), &self.settings, matches)?
            }
            Preset::Default => self.settings,
            Preset::Thesis => typed_over(&TuneSettings::thesis(), &self.settings, matches)?,
        };
        let typed = |flag| matches.value_source(flag) == Some(ValueSource::CommandLine);
        if typed("games") && !typed("fitness") {
            settings.fitness = Fitness::Games;
        }
        if rules.scoring().is_some() {
            refuse_idle(matches, &["fitness_height", "steps", "game_cap"], "--objective points")?;
            require!(
                settings.fitness == Fitness::Games,
                "points are measured by playing; drop --fitness splitting"
            );
        }
        let idle = if settings.fitness == Fitness::Games { "steps" } else { "games" };
        require!(
            !typed(idle),
            "--{idle} belongs to the other kind of --fitness; drop it, or change --fitness"
        );
        refuse_idle(
            matches,
            &settings.optimizer.idle_settings(),
            &format!("--optimizer {}", settings.optimizer),
        )?;
        let tuned = tune(&settings, rules, self.seed.seed, &self.out.destination(), console)?;
        let (precision, moves) =
            if rules.scoring().is_some() { (None, 1_000_000) } else { (Some(0.07), 30_000_000) };
        let budget =
            EvalSettings::default().limited(precision, Some(rules.moves_for_budget(moves)));
        let player = Player::of(&name, tuned.heuristic.clone().into(), &on_cpu)?;
        let result = measure(&*player, &name, rules, &budget, self.seed.seed, console)?;
        let moves = tuned.history.last().map(|last| last.moves);
        let summary = json!({ "out": name, "heuristic": tuned.heuristic, "generations": tuned.history.len(), "moves": moves, "stopped": tuned.stopped, "result": result });
        console.result(&summary, || {
            let weights = settings.features.names().into_iter().zip(tuned.heuristic.weights());
            let rows: Vec<_> = weights
                .map(|(feature, weight)| vec![feature.into(), format!("{weight:.5}")])
                .collect();
            format!(
                "{}\n{}",
                Table::new(&["feature", "weight"], rows),
                strengths(&[(&name, &result)])
            )
        })
    }
}
