//! Sets minolab's training loop against a bare Burn loop, with the same module, AdamW and CPU backend.
//! The bare loop is timed twice: taking its batches from a `Dataset` and an `Encoder`, as a user's
//! would, and on batches that were made beforehand.
//!
//! `cargo bench --bench burn_loop`

use std::time::Instant;

use minolab::{
    Result, Setup, Silent,
    burn::{
        self,
        optim::{AdamWConfig, GradientsParams, grad_clipping::GradientClippingConfig},
        prelude::*,
        tensor::activation::{log_softmax, relu},
    },
    dataset::{Dataset, GenerateOptions, Labels, Minibatch, Split},
    game::ACTIONS,
    learn::{self, BurnFamily, DeviceChoice, Dimensions, Optimizer, TrainOptions},
    network::{Encoder, Model},
};

const BATCH: usize = 1024;
const STEPS: usize = 100;
const ROUNDS: usize = 5;
/// The least share of the bare loop's speed that minolab's must reach.
const TARGET: f64 = 0.9;

#[derive(Module, Debug)]
struct Dense {
    layers: Vec<nn::Linear>,
}

impl BurnFamily for Dense {
    const NAME: &'static str = "dense";

    fn new(size: Dimensions, device: &Device) -> Self {
        let widths =
            [vec![size.inputs], vec![size.width; size.layers], vec![size.outputs]].concat();
        let layer = |ends: &[usize]| nn::LinearConfig::new(ends[0], ends[1]).init(device);
        Self { layers: widths.windows(2).map(layer).collect() }
    }

    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let first = self.layers[0].forward(inputs);
        self.layers[1..].iter().fold(first, |values, layer| layer.forward(relu(values)))
    }
}

/// Samples a second.
fn bare_loop(dataset: &Dataset, size: Dimensions, made_beforehand: bool) -> Result<f64> {
    let (device, encoder) = (Device::flex().autodiff(), Encoder::new(size.input, dataset.rules()));
    let matrix = |values: Vec<f32>, width| {
        Tensor::<2>::from_data(TensorData::new(values, [BATCH, width]), &device)
    };
    let tensors = |batch: Result<Minibatch>| -> Result<_> {
        let batch = batch?;
        let inputs = matrix(encoder.encode(batch.positions())?, size.inputs);
        Ok((inputs, matrix(batch.targets(Labels::Soft).concat(), ACTIONS)))
    };
    // The first batch reads the files, so it is never timed.
    let mut batches = dataset.batches(Split::Train, BATCH, Some(0))?.take(STEPS).map(tensors);
    let ready: Vec<_> = batches.by_ref().take(if made_beforehand { STEPS } else { 1 }).collect();
    let clipping = Some(GradientClippingConfig::Norm(1.0));
    let mut optimizer = AdamWConfig::new().with_grad_clipping(clipping).init();
    let (mut network, start) = (Dense::new(size, &device), Instant::now());
    for batch in ready.into_iter().chain(batches) {
        let (inputs, targets) = batch?;
        let loss =
            (log_softmax(network.forward(inputs), 1) * targets).sum().div_scalar(-(BATCH as f32));
        let gradients = GradientsParams::from_grads(loss.backward(), &network);
        network = optimizer.step(0.001, network, gradients);
    }
    Ok((STEPS * BATCH) as f64 / start.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    learn::register::<Dense>()?;
    let folder = tempfile::tempdir().expect("there is a folder for temporary files");
    let (data, out) = (folder.path().join("data"), folder.path().join("run"));
    let (mut labelling, mut setup) = (GenerateOptions::default(), Setup::new(&data));
    (labelling.samples, setup.rules.height) = (Some((2 * STEPS * BATCH) as u64), Some(10));
    minolab::generate(&labelling, &setup, &Silent)?;
    (setup.out, setup.force, setup.devices) = (Some(out.clone()), true, vec![DeviceChoice::Cpu]);

    for arch in ["dense:64x2", "dense:256x2", "dense:256x8"] {
        let mut options = TrainOptions::default();
        (options.data, options.arch) = (vec![data.clone()], Some(arch.parse()?));
        (options.recipe.batch_size, options.samples_seen) =
            (Some(BATCH), Some((STEPS * BATCH) as u64));
        options.recipe.optimizer = Some(Optimizer::Adamw);
        let (mut ours, mut bare, mut ready) = (0f64, 0f64, 0f64);
        for seed in 0..ROUNDS as u64 {
            setup.seed = Some(seed);
            ours = ours.max(minolab::train(&options, &setup, &Silent)?.samples_per_second);
            let (dataset, size) = (Dataset::open(&data)?, Model::read(&out)?.dimensions());
            bare = bare.max(bare_loop(&dataset, size, false)?);
            ready = ready.max(bare_loop(&dataset, size, true)?);
        }
        let verdict = if ours >= TARGET * bare { "" } else { " (too slow)" };
        println!(
            "{arch}: {ours:.0} samples a second; {:.2}× the bare loop{verdict}, and {:.2}× on batches made beforehand",
            ours / bare,
            ours / ready
        );
    }
    Ok(())
}
