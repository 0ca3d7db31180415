//! `minolab bot`.

use std::io;

use super::{
    console::Console,
    flags::{DeviceFlag, GameFlags, rules_for},
};
use crate::{
    Result,
    agent::usual,
    frontend::Bot,
    game::{Dealer, MAX_PREVIEW, Rules},
};

/// Speak the Tetris Bot Protocol on standard input and output
#[derive(clap::Args)]
#[command(
mut_arg("preview", |flag| flag.help("Use up to this many of the front end's next pieces, 0 to 5 [default: 5]")),
mut_arg("hold", |flag| flag.help("Suggest holds too; --hold=false is for a front end that has none [default: true]")),
mut_arg("dealer", |flag| flag.help("How pieces are chosen, if the front end does not say [default: the agent's, or else uniform; bag for points]")),
after_help = "Examples:\n  minolab bot\n  minolab bot --agent runs/risk --preview 2\n  minolab bot --objective points")]
pub(super) struct Args {
    /// The agent that suggests moves [default: the best built-in one for the rules]
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    game_flags: GameFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut given = self.game_flags.rules;
        given.hold = given.hold.or(Some(true));
        let mut likely = given.over(Rules::default())?;
        if likely.scoring().is_some() && given.dealer.is_none() {
            likely = likely.with_dealer(Dealer::Bag, 0)?;
        }
        let name = self.agent.as_deref().unwrap_or(usual::player(likely));
        let mut player = self.device.load(name, console)?;
        given.preview = given.preview.or(player.uses_preview().then_some(MAX_PREVIEW));
        let rules = rules_for(&mut player, given, console)?;
        rules.check_fair("bot")?;
        let usual = rules.height().max(Rules::default().height());
        let ceiling = self.game_flags.rules.height.unwrap_or(usual);
        let mut bot = Bot::new(player, rules, ceiling, self.game_flags.setup().seed())?;
        bot.serve(io::stdin().lock(), io::stdout().lock(), console)
    }
}
