//! `minolab compare`.

use std::path::PathBuf;

use clap::{ArgMatches, parser::ValueSource};

use super::{
    console::Console,
    flags::{OutFlags, SeedFlag, refuse_idle},
};
use crate::{
    Result, Shard,
    compare::{CompareSettings, Workers, run_sweep},
    dataset::Corpus,
    device::{Device, DeviceChoice},
    error::failure,
    game::RuleChoices,
    store,
};

/// Train and measure a sweep of networks, over several seeds; a later command can add to it
///
/// With policy heads and no family, size or input named, it takes a first look that needs 3 to 5 minutes on 2
/// cores: three small families, with --samples-seen 1.8M --no-hybrid --precision 15% --moves 3M.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab compare --data datasets/tuned --out runs/first\n  minolab compare --data datasets/tuned --hidden-layers 1,2,3,4 --width 256 --seeds 3 --out runs/depth\n  minolab compare --data datasets/tuned --family mlp:128,resnet:32 --hidden-layers 1,4,16 --lr auto --out runs/depth\n  minolab compare --data datasets/tuned --family mlp,cnn --train-seconds 60 --out runs/time\n  minolab compare --data datasets/tuned --arch mlp:256x2 cnn:32x2 --top-p 0.5,0.9,0.99 --out runs/kinds\n  minolab compare --vary data=datasets/a,datasets/b --vary weight-decay=0,0.1 --out runs/decay"
)]
pub(super) struct Args {
    /// A dataset, a Parquet file or a folder of them; give several to mix them
    #[arg(long, value_name = "DIR", required_unless_present = "vary", num_args = 1..)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    out: OutFlags,
    /// Run only this share of the cells; I counts from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// Devices to spread the cells over, such as gpu:0,gpu:1
    #[arg(long, value_name = "DEVICE,...", value_delimiter = ',', default_value = "auto")]
    device: Vec<DeviceChoice>,
    #[command(flatten)]
    engine: super::flags::EngineFlag,
    #[command(flatten)]
    dtype: super::flags::DtypeFlag,
    #[command(flatten)]
    settings: CompareSettings,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
}

impl Args {
    pub fn run(self, matches: &ArgMatches, console: &Console) -> Result<()> {
        let out = self.out.destination();
        let data = if self.data.is_empty() { self.settings.first_data() } else { self.data };
        let corpus = Corpus::open_for_run(&data, self.rules, &out)?;
        let earlier = out.earlier_settings().unwrap_or_default();
        let epochs_given = matches.value_source("epochs") == Some(ValueSource::CommandLine);
        if self.settings.varies("samples-seen") {
            refuse_idle(matches, &["epochs"], "--vary samples-seen")?;
        }
        let settings = self.settings.or_first_look(corpus.rules, epochs_given, &earlier, console);
        // All of a sweep's commands must give the same --init.
        if settings.varies("init")
            || earlier["compare"]["train"]["init"] != store::to_json(&settings.train.init)
        {
            settings.refuse_idle_init(corpus.rules)?;
        }
        let devices = || {
            self.device
                .iter()
                .map(|&choice| {
                    Device::open_with(choice, self.engine.engine, console)?
                        .with_dtype(self.dtype.dtype)
                })
                .collect()
        };
        let workers = Workers { devices: &devices, shard: self.shard };
        let comparison = run_sweep(&corpus, &settings, self.seed.seed, workers, &out, console)?;
        console.result(&comparison, || {
            let tables: String =
                comparison.tables().iter().map(|table| format!("{table}\n")).collect();
            let warnings =
                comparison.warnings().into_iter().map(|warning| format!("Warning: {warning}"));
            let verdict: Vec<_> = comparison.answer().into_iter().chain(warnings).collect();
            format!(
                "{tables}{}\n\n{}\nReport: {}",
                comparison.notes().join("\n"),
                verdict.join("\n"),
                self.out.out.join("report.html").display()
            )
        })?;
        match comparison.own_failures {
            0 => Ok(()),
            count => Err(failure!(
                "{count} cells failed; the rest are saved, and the same command tries these again"
            )),
        }
    }
}
