//! `minolab improve`.

use super::{
    console::Console,
    flags::{GameFlags, OutFlags, TrainingFlags},
    train::describe,
};
use crate::{Result, learn::ImproveOptions, text::optional};

/// Train a network by self-play, for lines or for points, with no teacher to limit it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab improve --height 10 --backups 10M --out runs/risk\n  minolab improve --height 20 --keep-shortlist --out runs/tall\n  minolab improve --height 10 --preset gpu --backups 200M --out runs/long\n  minolab improve --method q-learning --height 10 --backups 2M --out runs/q\n  minolab improve --objective points --dealer bag --hold --out runs/points"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: ImproveOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    device: TrainingFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let (setup, out) = (self.device.added_to(self.out.setup(&self.game)), self.out.path());
        let trained = crate::improve(&self.options, &setup, console)?;
        console.result(&trained, || {
            let (rules, aim) = (trained.rules, trained.rules.objective());
            let mean = trained.best.get(&format!("estimated_{aim}")).and_then(|mean| mean.as_f64());
            let (run, mean, unit) = (describe(&trained, &out), optional(mean), aim.unit());
            format!("{run}A rough estimate, which also chose it, is {mean} {unit} ({rules}). Use `minolab eval` for a fair one.")
        })
    }
}
