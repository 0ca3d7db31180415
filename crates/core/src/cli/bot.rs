//! `minolab bot`.

use std::{cell::OnceCell, io};

use super::{
    console::Console,
    flags::{DeviceFlag, SeedFlag, warn_about},
};
use crate::{
    Result,
    agent::Player,
    device::load_player,
    frontend::Bot,
    game::{Dealer, MAX_PREVIEW, RuleChoices, Rules},
};

/// Speak the Tetris Bot Protocol on standard input and output
#[derive(clap::Args)]
#[command(
mut_arg("preview", |flag| flag.help("Use up to this many of the front end's next pieces, 0 to 5 [default: 5]")),
mut_arg("hold", |flag| flag.help("Suggest holds too; --hold=false is for a front end that has none [default: true]")),
mut_arg("dealer", |flag| flag.help("How pieces are chosen, if the front end does not say [default: as for --height; bag for points]")),
after_help = "Examples:\n  minolab bot\n  minolab bot --agent runs/risk --preview 2\n  minolab bot --objective points")]
pub(super) struct Args {
    /// The agent that suggests moves [default: the best built-in one for the rules]
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut given = self.rules;
        given.hold = given.hold.or(Some(true));
        let mut likely = given.over(Rules::default())?;
        if likely.scoring().is_some() && given.dealer.is_none() {
            likely = likely.with_dealer(Dealer::Bag, 0)?;
        }
        let name = self.agent.as_deref().unwrap_or(Player::best_under(likely));
        let player = load_player(name, self.device.for_one_game(), &OnceCell::new(), console)?;
        given.preview = given.preview.or(player.uses_preview().then_some(MAX_PREVIEW));
        let rules = Player::rules_for(&[&player], given)?;
        rules.check_fair("bot")?;
        warn_about(&player, rules, console);
        let ceiling = self.rules.height.unwrap_or(rules.height().max(Rules::default().height()));
        Bot::new(player, rules, ceiling, self.seed.seed)?.serve(
            io::stdin().lock(),
            io::stdout().lock(),
            console,
        )
    }
}
