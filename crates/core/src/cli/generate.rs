//! `minolab generate`.

use std::cell::OnceCell;

use super::{
    console::Console,
    flags::{DeviceFlag, OutFlags, RuleFlags, SeedFlag},
};
use crate::{
    Result, Shard,
    dataset::{GenerateSettings, Roles, generate},
    device::load_player,
    text::whole,
};

/// Label self-play with a teacher's choices
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab generate --samples 2M --height 10 --out datasets/tuned\n  minolab generate --teacher champion-10 --samples 20M --shard 0/4 --out datasets/champion\n  minolab generate --teacher champion-10 --player runs/pupil --out datasets/mistakes"
)]
pub(super) struct Args {
    /// The agent whose choices are the labels
    #[arg(long, value_name = "AGENT", default_value = "tuned")]
    teacher: String,
    /// The agent that plays the games, such as a pupil [default: the teacher]
    #[arg(long, value_name = "AGENT")]
    player: Option<String>,
    #[command(flatten)]
    out: OutFlags,
    /// Write only this share of the files; I counts from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    #[command(flatten)]
    settings: GenerateSettings,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let device = OnceCell::new();
        let load = |name: &str| load_player(name, self.device.choice(), &device, console);
        let (teacher, player) =
            (load(&self.teacher)?, self.player.as_deref().map(load).transpose()?);
        let agents: Vec<_> = [&teacher].into_iter().chain(&player).collect();
        let rules = self.rules.for_players(&agents)?;
        let done = generate(
            player.iter().fold(Roles::new(&teacher), Roles::played_by),
            &self.settings,
            rules,
            self.seed.seed,
            &self.out.destination(),
            self.shard,
            console,
        )?;
        console.result(&done, || {
            let out = self.out.out.display();
            match done.complete {
                true => format!(
                    "{out} holds {} rows{} labelled by {} ({rules})",
                    whole(done.samples),
                    self.player
                        .as_ref()
                        .map_or(String::new(), |name| format!(" played by {name} and")),
                    self.teacher
                ),
                false => format!(
                    "Shard {} of {out} is done. The dataset is complete when the other shards are.",
                    self.shard
                ),
            }
        })
    }
}
