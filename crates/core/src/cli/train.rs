//! `minolab train`.

use std::path::{Path, PathBuf};

use super::{
    console::Console,
    flags::{DeviceFlag, DtypeFlag, OutFlags, SeedFlag},
};
use crate::{
    Result,
    dataset::Corpus,
    game::RuleChoices,
    learn::{TrainSettings, Trained, train_on},
    network::MODEL_FILE,
    store,
    text::{counted, figure, whole},
};

/// Teach a network a dataset's labels
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab train --data datasets/tuned --out runs/a\n  minolab train --data datasets/tuned --data mine.parquet --arch resnet:32x4 --device gpu --out runs/b"
)]
pub(super) struct Args {
    /// A dataset, a Parquet file or a folder of them; give several to mix them
    #[arg(long, value_name = "DIR", required = true, num_args = 1..)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    settings: TrainSettings,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    dtype: DtypeFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let out = self.out.destination();
        let corpus = Corpus::open_for_run(&self.data, self.rules, &out)?;
        let (blueprint, _) = self.settings.resolve(corpus.rules)?;
        // A run that was begun with such a flag may go on with it.
        let begun_with = out.earlier_settings().unwrap_or_default()["train"]["init"].take();
        if begun_with != store::to_json(&self.settings.recipe.init) {
            self.settings.refuse_idle_init(&blueprint)?;
        }
        corpus.warn(console);
        corpus.verify()?;
        let device = self.device.open(console)?.with_dtype(self.dtype.dtype)?;
        let trained = train_on(&corpus, &self.settings, self.seed.seed, &device, &out, console)?;
        console.result(&trained, || {
            let agreement = trained.agreement_in_words();
            let epoch = trained.best.get("epoch").cloned().unwrap_or_default();
            format!(
                "{}It is from epoch {epoch} and agrees with {agreement} ({}).",
                describe(&trained, &self.out.out),
                corpus.rules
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
        out.join(MODEL_FILE).display()
    )
}
