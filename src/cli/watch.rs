//! `minolab watch`.

use std::{
    cell::OnceCell,
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::{
    Console,
    flags::{DealerFlags, DeviceFlag, RuleFlags, SeedFlag, warn_about},
};
use crate::{
    Result,
    agent::Adversary,
    error::require,
    frontend::{PACES, Score, Session, record, watch},
    learn::load_player,
    settings::{self, within},
    text::counted,
};

/// Watch an agent play, or record it as a GIF
///
/// Space pauses, s steps, + and - change the speed, and q quits.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab watch champion-10\n  minolab watch policy,top-p=0.99 --gif hybrid.gif --moves 100"
)]
pub(super) struct Args {
    /// The agent, named as for `eval`
    #[arg(default_value = "champion-20")]
    agent: String,
    /// Record to this file; no terminal is needed
    #[arg(long, value_name = "FILE")]
    gif: Option<PathBuf>,
    /// Moves to record
    #[arg(long, value_name = "N", default_value = "200", value_parser = settings::count, requires = "gif")]
    moves: u64,
    /// Moves a second; a GIF shows at most 50
    #[arg(long, value_name = "X", default_value_t = 4.0)]
    speed: f64,
    #[command(flatten)]
    dealer: DealerFlags,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        within("--moves", self.moves, 1..=10_000)?;
        within("--speed", self.speed, PACES)?;
        let player =
            load_player(&self.agent, self.device.for_one_game(), &OnceCell::new(), console)?;
        let rules = self.dealer.over(self.rules.for_players(&[&player])?)?;
        warn_about(&player, rules, console);
        let adversary = Adversary::for_rules(rules, self.dealer.adversary.as_deref())?;
        adversary.iter().for_each(|judge| crate::progress::warn(console, judge.warnings()));
        let mut session = Session::new(player, adversary, rules, self.seed.seed);
        let mut text = String::new();
        if let Some(path) = &self.gif {
            record(&mut session, path, self.moves, self.speed, console)?;
            text = format!("{} shows {}.\n", path.display(), counted(self.moves, "move"));
        } else {
            require!(
                io::stdin().is_terminal() && io::stdout().is_terminal(),
                "watch needs a terminal; add --gif FILE to record without one"
            );
            watch(&mut session, self.speed)?;
        }
        let Score { game, moves, lines, .. } = session.score();
        console.result(&session.score(), || {
            format!(
                "{text}{} cleared {} in {} of game {game} ({rules}).",
                self.agent,
                counted(lines, "line"),
                counted(moves, "move")
            )
        })
    }
}
