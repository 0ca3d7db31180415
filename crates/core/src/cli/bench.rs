//! `minolab bench`.

use clap::ValueEnum;
use serde_json::json;

use super::{
    console::Console,
    flags::{SeedFlag, TrainingFlags},
};
use crate::{
    Result,
    bench::{Bench, Stage, Timing, Workloads},
    engine::{KernelTime, Profile, StepTraffic},
    settings::within,
    text::{Table, figure, whole},
};

/// Time each stage on this machine, and check the answers timed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab bench\n  minolab bench --only train --device gpu --scale 10\n  minolab bench --only steps --arch resnet:64x6 --batch-size 1024,16384"
)]
pub(super) struct Args {
    /// Time only these stages
    #[arg(long, value_enum, ignore_case = true, value_name = "STAGE,...", value_delimiter = ',')]
    only: Vec<Stage>,
    /// Multiply the work in every stage
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    scale: f64,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: TrainingFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        within("--scale", self.scale, 0.001..=1000.0)?;
        let device = self.device.added_to(Default::default()).open_device(console)?;
        let stages: Vec<_> = Stage::value_variants()
            .iter()
            .copied()
            .filter(|stage| match self.only.is_empty() {
                // These two check their answers against Burn's.
                true => cfg!(feature = "burn") || ![Stage::Networks, Stage::Moves].contains(stage),
                false => self.only.contains(stage),
            })
            .collect();
        let timings = Bench {
            scale: self.scale,
            seed: self.seed.seed.unwrap_or(0),
            device: &device,
            workloads: &self.workloads,
            progress: console,
        }
        .run(&stages)?;
        let (simd, driver, device) = (crate::simd::name(), &device.driver, device.to_string());
        console.result(
            &json!({ "device": device, "driver": driver, "simd": simd, "results": timings }),
            || {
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
                    "Vector instructions: {simd}. Training device: {device}.\n{}{}",
                    Table::new(
                        &["stage", "threads", "a second", "", ""],
                        timings.iter().map(row).collect()
                    ),
                    timings.iter().filter_map(describe_step).collect::<String>()
                )
            },
        )
    }
}

/// What a step of training on a wgpu device costs, and where its time goes.
fn describe_step(Timing { name, traffic, profile, .. }: &Timing) -> Option<String> {
    let StepTraffic { launches_per_step, uploads_per_step, reads_per_step } = (*traffic)?;
    let mut text = format!(
        "\n\n{name}: {launches_per_step:.1} launches, {uploads_per_step:.3} uploads and {reads_per_step:.3} reads a step."
    );
    if let Some(Profile {
        parts,
        longest_sum,
        fewest_working_threads,
        sparse_gradient_bytes,
        kernels,
    }) = profile
    {
        let count = |count: Option<usize>| count.map_or("-".into(), |count| whole(count as u64));
        let bytes = sparse_gradient_bytes.map(|bytes| {
            format!(" The sparse gradient writes and reads {} MB.", figure(bytes as f64 / 1e6))
        });
        let row = |kernel: &KernelTime| {
            vec![
                kernel.kernel.clone(),
                count(kernel.threads),
                count(kernel.working_threads),
                figure(kernel.seconds * 1e6),
            ]
        };
        // The parts of a batch repeat the same kernels, so only the first part's are shown.
        let again = |&(index, kernel): &(usize, &KernelTime)| {
            index > 0 && kernel.kernel == kernels[0].kernel
        };
        let part = kernels.iter().enumerate().find(again).map_or(0, |(index, _)| index);
        let first_part = kernels.iter().take(part).chain(kernels.iter().skip(part * parts));
        text += &format!(
            "\nParts of a batch: {parts}. Longest sum over it in one thread: {longest_sum} terms.\nFewest working threads in a workgroup: {}.{}\n{}",
            count(*fewest_working_threads),
            bytes.unwrap_or_default(),
            Table::new(
                &["kernel", "threads", "working in a group", "µs"],
                first_part.map(row).collect()
            )
        );
    }
    Some(text)
}
