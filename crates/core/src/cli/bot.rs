//! `minolab bot`.

use std::{cell::OnceCell, io};

use super::{
    console::Console,
    flags::{DeviceFlag, RuleFlags, SeedFlag, warn_about},
};
use crate::{Result, device::load_player, frontend::Bot, game::Dealer};

/// Speak the Tetris Bot Protocol on standard input and output
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  minolab bot\n  minolab bot --agent runs/risk --preview 2")]
pub(super) struct Args {
    /// The agent that suggests moves [default: the best built-in one for the height]
    #[arg(long)]
    agent: Option<String>,
    /// Use up to this many of the front end's next pieces, 0 to 5
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = crate::settings::size)]
    preview: usize,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let name = self.agent.as_deref().unwrap_or(self.rules.best_agent());
        let player = load_player(name, self.device.for_one_game(), &OnceCell::new(), console)?;
        let rules =
            self.rules.for_players(&[&player])?.with_dealer(Dealer::Uniform, self.preview)?;
        warn_about(&player, rules, console);
        Bot::new(player, rules, self.seed.seed)?.serve(
            io::stdin().lock(),
            io::stdout().lock(),
            console,
        )
    }
}
