//! `minolab improve`.

use std::path::PathBuf;

use clap::ArgMatches;

use super::{
    Console,
    flags::{DeviceFlag, OutFlags, RuleFlags, SeedFlag, refuse_idle},
    train::describe,
};
use crate::{
    Result,
    agent::Source,
    dataset::Corpus,
    learn::{Device, ImproveSettings, improve},
    text::optional,
};

/// Train a risk network by self-play, with no teacher to limit it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab improve --height 10 --backups 10M --out runs/risk\n  minolab improve --height 20 --keep-shortlist --out runs/tall\n  minolab improve --method q-learning --height 10 --backups 2M --out runs/q"
)]
pub(super) struct Args {
    /// Start games from this dataset's boards
    #[arg(long, value_name = "DIR", num_args = 1..)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    out: OutFlags,
    #[command(flatten)]
    settings: ImproveSettings,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, matches: &ArgMatches, console: &Console) -> Result<()> {
        let method = self.settings.learner();
        refuse_idle(matches, method.idle_settings(), &format!("--method {method}"))?;
        let rules = match self.settings.earlier()? {
            Some(model) => self.rules.over(model.blueprint.rules)?,
            None if self.data.is_empty() => self.rules.over(Default::default())?,
            None => Corpus::open(&self.data, self.rules.height, self.rules.overflow)?.rules,
        };
        self.settings.resolve(rules)?;
        crate::progress::warn(console, Source::load(&self.settings.heuristic)?.warnings());
        let device = Device::open(self.device.device, console)?;
        let trained = improve(
            &self.data,
            &self.settings,
            rules,
            self.seed.seed,
            &device,
            &self.out.destination(),
            console,
        )?;
        console.result(&trained, || {
            let lines = optional(trained.best.get("estimated_lines").and_then(|lines| lines.as_f64()));
            format!("{}A rough estimate, which also chose it, is {lines} lines ({rules}). Use `minolab eval` for a fair one.", describe(&trained, &self.out.out))
        })
    }
}
