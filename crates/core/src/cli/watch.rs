//! `minolab watch`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use super::{
    console::Console,
    flags::{AdversaryFlag, DeviceFlag, GameFlags, rules_for},
};
use crate::{
    Result,
    agent::{Adversary, usual},
    error::{require, usage},
    frontend::{PACES, Score, Session, record, watch},
    game::Rules,
    paths::Shown,
    settings::{self, within},
    text::counted,
};

/// Watch an agent play, or record it as a GIF
///
/// Space pauses, s steps, + and - change the speed, and q quits.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab watch champion-10\n  minolab watch policy,top-p=0.99 --gif hybrid.gif --moves 100\n  minolab watch policy --game 7 --end\n  minolab watch scorer-hold --preview 3"
)]
pub(super) struct Args {
    /// The agent, named as for `eval` [default: the best built-in one for the rules]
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
    adversary: AdversaryFlag,
    #[command(flatten)]
    game_flags: GameFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    /// The agent's name, and the moves before the end. In `--end lee`, the flag has taken the name.
    fn agent_and_end(&self) -> Result<(&str, Option<usize>)> {
        const USUAL: Option<usize> = Some(40);
        let best = usual::player(self.game_flags.rules.over(Rules::default())?);
        let named = self.agent.as_deref().unwrap_or(best);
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
        let gif = self.gif.as_ref().map(crate::paths::absolute);
        within("--speed", self.speed, PACES)?;
        let mut player = self.device.load(agent, console)?;
        let rules = rules_for(&mut player, self.game_flags.rules, console)?;
        let blind: String =
            player.blind_spots(rules).iter().map(|spot| format!("; {spot}")).collect();
        let adversary = Adversary::for_rules(rules, self.adversary.adversary.as_deref(), console)?;
        let mut session =
            Session::new(player, adversary, rules, self.game_flags.setup().seed(), self.game);
        let left = end.map(|left| session.skip_to_end(left, console)).transpose()?;
        let moves = self.moves.or(left).unwrap_or(200);
        console.clear();
        let mut text = String::new();
        if let Some(path) = &gif {
            record(&mut session, path, moves, self.speed, console)?;
            text = format!("{} shows {}.\n", path.shown(), counted(moves, "move"));
        } else {
            watch(&mut session, self.speed)?;
        }
        let asked_for = session.last_game.filter(|last| left.is_some() && last.game == self.game);
        let score @ Score { game, moves, lines, points, .. } = asked_for.unwrap_or(session.score());
        console.result(&score, || {
            let points =
                points.map_or(String::new(), |points| format!(" for {}", counted(points, "point")));
            format!(
                "{text}{agent} cleared {}{points} in {} of game {game} ({rules}{blind}).",
                counted(lines, "line"),
                counted(moves, "move")
            )
        })
    }
}
