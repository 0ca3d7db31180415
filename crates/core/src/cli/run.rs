//! `minolab run`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    console::Console,
    eval::strengths,
    flags::{DeviceFlag, DtypeFlag},
};
use crate::{
    Destination, Result,
    game::{Objective, RuleChoices},
    pipeline::{Config, Preset, run},
    report::REPORT_FILE,
};

/// Run the whole pipeline: evolve, label, train, improve and measure
#[derive(clap::Args)]
#[command(
    mut_arg("height", |flag| flag.help("Rows on the board, 4 to 24 [default: the config file's, or else 10, or 20 for points or with --preset full]")),
    mut_arg("overflow", |flag| flag.help("When a placement above the top loses [default: the config file's, or else fit-first]")),
    after_help = "Examples:\n  minolab run\n  minolab run --preset full --out runs/tall\n  minolab run --config runs/quick/config.toml --seed 1 --out runs/again\n  minolab run --objective points --dealer bag --hold"
)]
pub(super) struct Args {
    /// Settings to start from [default: the config file's, or else quick]
    #[arg(long, value_enum, ignore_case = true)]
    preset: Option<Preset>,
    /// Settings that override the preset, such as the config.toml of an earlier run
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Where to write; the same command goes on from what it finds there [default: runs/PRESET, or runs/PRESET-points]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace what --out holds if it was made with other settings
    #[arg(long)]
    force: bool,
    /// Fixes every random choice [default: the config file's, or else 0]
    #[arg(long, value_name = "N", help_heading = "General")]
    seed: Option<u64>,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    dtype: DtypeFlag,
}

impl Args {
    fn config(&self, begun: Option<&Value>) -> Result<Config> {
        let mut config = Config::load(self.preset, self.config.as_deref(), self.rules, begun)?;
        config.seed = self.seed.unwrap_or(config.seed);

        Ok(config)
    }

    pub fn run(self, console: &Console) -> Result<()> {
        let present = self.config(Some(&Value::Null))?;
        let aim = if present.objective == Objective::Points { "-points" } else { "" };
        let usual = || Path::new("runs").join(format!("{}{aim}", present.preset));
        let out = Destination::new(self.out.clone().unwrap_or_else(usual)).force(self.force);
        // A run keeps the presets that it was begun with.
        let (earlier, begun) = (out.earlier_settings().unwrap_or_default(), out.earlier_defaults());
        let mut readings = [present].into_iter().chain(self.config(Some(&begun)).ok());
        let config = if let Some(config) = readings.find(|own| own.as_stored(&earlier).is_some()) {
            config
        } else {
            let config = self.config(None)?;
            config.check().map_err(|cause| match &self.config {
                Some(path) => crate::error::usage!("{}: {cause}", path.display()),
                None => cause,
            })?;
            config
        };
        let device = self.device.open(console)?.with_dtype(self.dtype.dtype)?;
        let summary = run(&config, &device, &out, console)?;
        console.result(&summary, || {
            let report = out.path.join(REPORT_FILE);
            format!(
                "{}{}\nReport: {}",
                strengths(&summary.results()),
                summary.agreement,
                report.display()
            )
        })
    }
}
