//! `minolab bench`.

use clap::ValueEnum;
use serde_json::json;

use super::{
    Console,
    flags::{DeviceFlag, SeedFlag},
};
use crate::{
    Result,
    experiment::bench::{Bench, Stage, Timing},
    learn::Device,
    settings::within,
    text::{Table, figure},
};

/// Time each stage on this machine, and check the answers timed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab bench\n  minolab bench --only train --device gpu --scale 10"
)]
pub(super) struct Args {
    /// Time only these stages
    #[arg(long, value_enum, ignore_case = true, value_name = "STAGE,...", value_delimiter = ',')]
    only: Vec<Stage>,
    /// Multiply the work in every stage
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    scale: f64,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        within("--scale", self.scale, 0.001..=1000.0)?;
        let device = Device::open(self.device.device, console)?;
        let stages: Vec<_> = Stage::value_variants()
            .iter()
            .copied()
            .filter(|stage| self.only.is_empty() || self.only.contains(stage))
            .collect();
        let timings =
            Bench { scale: self.scale, seed: self.seed.seed, device: &device, progress: console }
                .run(&stages)?;
        let (device, simd) = (device.to_string(), crate::simd::name());
        console.result(&json!({ "device": device, "simd": simd, "results": timings }), || {
            let row = |timing: &Timing| {
                vec![
                    timing.name.clone(),
                    timing.threads.to_string(),
                    figure(timing.per_second),
                    timing.unit.into(),
                    timing.check.clone(),
                ]
            };
            format!(
                "Vector instructions: {simd}. Training device: {device}.\n{}",
                Table::new(
                    &["stage", "threads", "a second", "", ""],
                    timings.iter().map(row).collect()
                )
            )
        })
    }
}
