//! `minolab autopsy`.

use std::cell::OnceCell;

use super::{
    console::Console,
    flags::{AdversaryFlag, DeviceFlag, OutFlags, SeedFlag, warn_about},
};
use crate::{
    Result,
    agent::Player,
    autopsy::{AutopsySettings, REPORT_FILE, autopsy},
    device::load_player,
    game::RuleChoices,
};

/// Show why an agent dies: the kinds of death, their shares, and the moves on which games turned
///
/// It stops at the first of --seconds, --moves and --precision that it meets. With none, it stops
/// at ±5% or after 60 seconds. For points it plays games, for up to 60 seconds, and explains the lost ones.
#[derive(clap::Args)]
#[command(
    mut_arg("adversary", |flag| flag.hide(true)),
    after_help = "Examples:\n  minolab autopsy policy-deep --out runs/why\n  minolab autopsy bcts --height 20 --moves 50M --out runs/why-bcts\n  minolab improve --from runs/risk --hard-cases runs/why --out runs/risk-2"
)]
pub(super) struct Args {
    /// The agent, named as for `eval`
    agent: String,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    settings: AutopsySettings,
    #[command(flatten)]
    adversary: AdversaryFlag,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let player = load_player(&self.agent, self.device.choice(), &OnceCell::new(), console)?;
        let rules = Player::rules_for(&[&player], self.rules)?;
        crate::agent::Adversary::for_rules(rules, self.adversary.adversary.as_deref())?;
        warn_about(&player, rules, console);
        let out = self.out.destination();
        let found = autopsy(&player, rules, &self.settings, self.seed.seed, &out, console)?;
        console
            .result(&found, || format!("{found}Report: {}", out.path.join(REPORT_FILE).display()))
    }
}
