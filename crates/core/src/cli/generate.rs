//! `minolab generate`.

use super::{
    console::Console,
    flags::{DeviceFlag, GameFlags, OutFlags, ShardFlag},
};
use crate::{Result, Setup, Shard, dataset::GenerateOptions, paths::Shown, text::whole};

/// Label self-play with a teacher's choices
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab generate --samples 2M --height 10 --out datasets/tuned\n  minolab generate --teacher champion-10 --samples 20M --shard 0/4 --out datasets/champion\n  minolab generate --teacher champion-10 --player runs/pupil --out datasets/mistakes\n  minolab generate --objective points --dealer bag --hold --out datasets/points"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: GenerateOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    shard: ShardFlag,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let (shard, out) = (self.shard.shard, self.out.path());
        let setup = Setup { shard, ..self.device.added_to(self.out.setup(&self.game)) };
        let done = crate::generate(&self.options, &setup, console)?;
        console.result(&done, || {
            let (out, rows) = (out.shown(), whole(done.samples));
            let played = self.options.player.as_ref().map(|name| format!(" played by {name} and"));
            let (played, teacher, rules) = (played.unwrap_or_default(), &done.teacher, done.rules);
            match done.complete {
                true => format!("{out} holds {rows} rows{played} labelled by {teacher} ({rules})"),
                false => format!(
                    "Shard {} of {out} is done. The dataset is complete when the other shards are.",
                    shard.unwrap_or(Shard::WHOLE)
                ),
            }
        })
    }
}
