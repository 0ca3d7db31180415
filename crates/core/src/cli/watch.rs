//! `minolab watch`.

use std::{
    cell::OnceCell,
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::{
    console::Console,
    flags::{DealerFlags, DeviceFlag, RuleFlags, SeedFlag, warn_about},
};
use crate::{
    Result,
    agent::Adversary,
    device::load_player,
    error::{require, usage},
    frontend::{PACES, Score, Session, record, watch},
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
    /// The agent, named as for `eval` [default: the best built-in one for the height]
    agent: Option<String>,
    /// Start with this game, which is that game of `eval` with the same seed
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = settings::count)]
    game: u64,
    /// Skip to the last N moves of that game, or the last 40. It is played to its end first, however long it is
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "")]
    end: Option<String>,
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
    /// The agent's name, and the moves before the end. In `--end lee`, the flag has taken the name.
    fn agent_and_end(&self) -> Result<(&str, Option<usize>)> {
        const USUAL: Option<usize> = Some(40);
        let named = self.agent.as_deref().unwrap_or(self.rules.best_agent());
        let Some(text) = self.end.as_deref() else { return Ok((named, None)) };
        match settings::size(text) {
            Ok(moves) => Ok((named, Some(moves))),
            Err(_) if text.is_empty() => Ok((named, USUAL)),
            Err(_) if self.agent.is_none() => Ok((text, USUAL)),
            Err(cause) => Err(usage!("--end is {text:?}; {cause}")),
        }
    }

    pub fn run(self, console: &Console) -> Result<()> {
        let (agent, end) = self.agent_and_end()?;
        within("--moves", self.moves.unwrap_or(1), 1..=10_000)?;
        within("--game", self.game, 0..=100_000_000)?;
        within("--end", end.unwrap_or(1), 1..=10_000)?;
        require!(
            self.gif.is_some() || (io::stdin().is_terminal() && io::stdout().is_terminal()),
            "watch needs a terminal; add --gif FILE to record without one"
        );
        within("--speed", self.speed, PACES)?;
        let player = load_player(agent, self.device.for_one_game(), &OnceCell::new(), console)?;
        let rules = self.dealer.over(self.rules.for_players(&[&player])?)?;
        warn_about(&player, rules, console);
        let blind = player.ignored_preview(rules).map_or("", |_| ", which it cannot use");
        let adversary = Adversary::for_rules(rules, self.dealer.adversary.as_deref())?;
        adversary.iter().for_each(|judge| crate::progress::warn(console, judge.warnings()));
        let mut session = Session::new(player, adversary, rules, self.seed.seed, self.game);
        let left = end.map(|left| session.skip_to_end(left, console)).transpose()?;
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
                "{text}{agent} cleared {} in {} of game {game} ({rules}{blind}).",
                counted(lines, "line"),
                counted(moves, "move")
            )
        })
    }
}
