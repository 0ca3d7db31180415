//! `minolab run`.

use super::{
    console::Console,
    eval::strengths,
    flags::{GameFlags, OutFlags, TrainingFlags},
};
use crate::{Result, paths::Shown, pipeline::RunOptions};

/// Run the whole pipeline: evolve, label, train, improve and measure
#[derive(clap::Args)]
#[command(
    mut_arg("height", |flag| flag.help("Rows on the board, 4 to 24 [default: the config file's, or else 10, or 20 for points or with --preset full]")),
    mut_arg("overflow", |flag| flag.help("When a placement above the top loses [default: the config file's, or else fit-first]")),
    mut_arg("out", |flag| flag.required(false).help("Where to write; the same command goes on from what it finds there [default: runs/PRESET, or runs/PRESET-points]")),
    mut_arg("seed", |flag| flag.help("Fixes every random choice [default: the config file's, or else 0]")),
    after_help = "Examples:\n  minolab run\n  minolab run --preset full --out runs/tall\n  minolab run --config runs/quick/config.toml --seed 1 --out runs/again\n  minolab run --objective points --dealer bag --hold"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    game: GameFlags,
    #[command(flatten)]
    device: TrainingFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let summary =
            crate::run(&self.options, &self.device.added_to(self.out.setup(&self.game)), console)?;
        console.result(&summary, || {
            let (table, report) = (strengths(&summary.results()), summary.report.shown());
            format!("{table}{}\nReport: {report}", summary.agreement)
        })
    }
}
