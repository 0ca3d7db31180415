//! `minolab run`.

use std::path::{Path, PathBuf};

use super::{
    Console,
    eval::strengths,
    flags::{DeviceFlag, RuleFlags},
};
use crate::{
    Destination, Result,
    experiment::run::{Config, Preset, run},
    learn::{Defaults, Device},
    store,
    text::percent,
};

/// Run the whole pipeline: evolve, label, train, improve and measure
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab run\n  minolab run --preset full --out runs/tall\n  minolab run --config runs/quick/config.toml --seed 1 --out runs/again"
)]
pub(super) struct Args {
    /// Settings to start from [default: the config file's, or else quick]
    #[arg(long, value_enum, ignore_case = true)]
    preset: Option<Preset>,
    /// Settings that override the preset, such as the config.toml of an earlier run
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Where to write; the same command goes on from what it finds there [default: runs/PRESET]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace what --out holds if it was made with other settings
    #[arg(long)]
    force: bool,
    /// Fixes every random choice [default: the config file's, or else 0]
    #[arg(long, value_name = "N", help_heading = "General")]
    seed: Option<u64>,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    fn config(&self, defaults: Defaults) -> Result<Config> {
        let mut config = Config::load(self.preset, self.config.as_deref(), defaults)?;
        config.seed = self.seed.unwrap_or(config.seed);
        config.height = self.rules.height.unwrap_or(config.height);
        config.overflow = self.rules.overflow.unwrap_or(config.overflow);
        Ok(config)
    }

    pub fn run(self, console: &Console) -> Result<()> {
        let mut config = self.config(Defaults::Present)?;
        let usual = || Path::new("runs").join(config.preset.to_string());
        let out = self.out.clone().unwrap_or_else(usual);
        // A run keeps the defaults that it was begun with, unless --force replaces it.
        let earlier = Destination::new(&out).earlier_settings().unwrap_or_default();
        let begun = self.config(Defaults::of(&earlier["train"]))?;
        if !self.force || store::check_identity(&out, &earlier, &store::to_json(&begun)).is_ok() {
            config = begun;
        }
        config.check().map_err(|cause| match &self.config {
            Some(path) => crate::error::usage!("{}: {cause}", path.display()),
            None => cause,
        })?;
        let device = Device::open(self.device.device, console)?;
        let summary = run(&config, &device, &Destination::new(&out).force(self.force), console)?;
        console.result(&summary, || {
            let agreement = percent(summary.validation_agreement.unwrap_or_default());
            format!("{}The network agrees with the heuristic on {agreement} of validation positions.\nReport: {}", strengths(&summary.results()), out.join("report.html").display())
        })
    }
}
