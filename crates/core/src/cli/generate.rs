//! `minolab generate`.

use std::cell::OnceCell;

use super::{
    console::Console,
    flags::{DeviceFlag, OutFlags, SeedFlag},
};
use crate::{
    Result, Shard,
    agent::Player,
    dataset::{GenerateSettings, Roles, generate},
    device::load_player,
    game::RuleChoices,
    text::whole,
};

/// Label self-play with a teacher's choices
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab generate --samples 2M --height 10 --out datasets/tuned\n  minolab generate --teacher champion-10 --samples 20M --shard 0/4 --out datasets/champion\n  minolab generate --teacher champion-10 --player runs/pupil --out datasets/mistakes\n  minolab generate --objective points --dealer bag --hold --out datasets/points"
)]
pub(super) struct Args {
    /// The agent whose choices are the labels [default: tuned, or for points the best built-in one]
    #[arg(long, value_name = "AGENT")]
    teacher: Option<String>,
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
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let device = OnceCell::new();
        let load = |name: &str| load_player(name, self.device.choice(), &device, console);
        let player = self.player.as_deref().map(load).transpose()?;
        let likely = Player::rules_for(&Vec::from_iter(&player), self.rules).unwrap_or_default();
        let teacher = load(self.teacher.as_deref().unwrap_or(Player::usual_teacher(likely)))?;
        let agents: Vec<_> = [&teacher].into_iter().chain(&player).collect();
        // A teacher that nobody named does not choose the rules.
        let given = if self.teacher.is_none() && likely.scoring().is_some() {
            likely.into()
        } else {
            self.rules
        };
        let rules = Player::rules_for(&agents, given)?;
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
                    teacher.name()
                ),
                false => format!(
                    "Shard {} of {out} is done. The dataset is complete when the other shards are.",
                    self.shard
                ),
            }
        })
    }
}
