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
    after_help = "Examples:\n  minolab watch champion-10\n  minolab watch policy,top-p=0.99 --gif hybrid.gif --moves 100\n  minolab watch policy --game 7 --end"
)]
pub(super) struct Args {
    /// The agent, named as for `eval`
    #[arg(default_value = "champion-20")]
    agent: String,
    /// Start with this game, which is that game of `eval` with the same seed
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = settings::count)]
    game: u64,
    /// Skip to the last N moves of that game. It is played to its end first, however long it is
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "40", value_parser = settings::size)]
    end: Option<usize>,
    /// Record to this file; no terminal is needed
    #[arg(long, value_name = "FILE")]
    gif: Option<PathBuf>,
    /// Moves to record [default: 200, or up to the end of the game with --end]
    #[arg(long, value_name = "N", value_parser = settings::count, requires = "gif")]
    moves: Option<u64>,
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
        within("--moves", self.moves.unwrap_or(1), 1..=10_000)?;
        within("--game", self.game, 0..=100_000_000)?;
        within("--end", self.end.unwrap_or(1), 1..=10_000)?;
        require!(
            self.gif.is_some() || (io::stdin().is_terminal() && io::stdout().is_terminal()),
            "watch needs a terminal; add --gif FILE to record without one"
        );
        within("--speed", self.speed, PACES)?;
        let player =
            load_player(&self.agent, self.device.for_one_game(), &OnceCell::new(), console)?;
        let rules = self.dealer.over(self.rules.for_players(&[&player])?)?;
        warn_about(&player, rules, console);
        let adversary = Adversary::for_rules(rules, self.dealer.adversary.as_deref())?;
        adversary.iter().for_each(|judge| crate::progress::warn(console, judge.warnings()));
        let mut session = Session::new(player, adversary, rules, self.seed.seed, self.game);
        let left = self.end.map(|left| session.skip_to_end(left, console)).transpose()?;
        let moves = self.moves.or(left).unwrap_or(200);
        console.clear();
        let mut text = String::new();
        if let Some(path) = &self.gif {
            record(&mut session, path, moves, self.speed, console)?;
            text = format!("{} shows {}.\n", path.display(), counted(moves, "move"));
        } else {
            watch(&mut session, self.speed)?;
        }
        let asked_for = session.last_game.filter(|last| left.is_some() && last.game == self.game);
        let score @ Score { game, moves, lines, .. } = asked_for.unwrap_or(session.score());
        console.result(&score, || {
            format!(
                "{text}{} cleared {} in {} of game {game} ({rules}).",
                self.agent,
                counted(lines, "line"),
                counted(moves, "move")
            )
        })
    }
}
