//! `minolab train`.

use std::path::Path;

use super::{
    console::Console,
    flags::{GameFlags, OutFlags, TrainingFlags},
};
use crate::{
    Result,
    learn::{TrainOptions, Trained},
    network::MODEL_FILE,
    paths::Shown,
    text::{counted, figure, whole},
};

/// Teach a network a dataset's labels
#[derive(clap::Args)]
#[command(
    mut_arg("data", |flag| flag.required(true)),
    after_help = "Examples:\n  minolab train --data datasets/tuned --out runs/a\n  minolab train --data datasets/tuned --data mine.parquet --arch resnet:32x4 --device gpu --out runs/b"
)]
pub(super) struct Args {
    #[command(flatten)]
    options: TrainOptions,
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
        let trained = crate::train(&self.options, &setup, console)?;
        console.result(&trained, || {
            let (agreement, rules) = (trained.agreement_in_words(), trained.rules);
            let epoch = trained.best.get("epoch").cloned().unwrap_or_default();
            format!(
                "{}It is from epoch {epoch} and agrees with {agreement} ({rules}).",
                describe(&trained, &out)
            )
        })
    }
}

/// What `train` and `improve` both say of a run.
pub(super) fn describe(trained: &Trained, out: &Path) -> String {
    let warnings: String =
        trained.warnings.iter().map(|warning| format!("Warning: {warning}.\n")).collect();
    format!(
        "{warnings}Took {} on {} at {} samples a second{}.\nThe model, of {} parameters, is {}.\n",
        counted(trained.steps, "step"),
        trained.device,
        figure(trained.samples_per_second),
        if trained.stopped_early { ", and stopped early" } else { "" },
        whole(trained.parameters as u64),
        out.join(MODEL_FILE).shown()
    )
}
