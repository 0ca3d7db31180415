//! The engine for the CPU. A batch's chunks go through Burn on separate threads, and an MLP's
//! one-hot first layer is a sum of rows in place of a product with a matrix of zeros.

use burn_tensor::{Device, Tensor};
use rayon::prelude::*;

use super::{Batches, Engine, State, Update};
use crate::{
    Result,
    learn::{
        batch::Chunk,
        graph::{self, Expander, Weights},
    },
    network::{
        Blueprint, Head, Program, Stage, Work,
        kernels::{spread_rows, sum_rows},
    },
};

/// The most gradient buffers. Chunks are dealt to them in a fixed way, whatever the threads.
const BUFFERS: usize = 8;
/// Parameters that one thread updates at a time.
const STRIPE: usize = 8192;

pub(in crate::learn) struct Host {
    network: Network,
    state: State<Vec<f32>>,
    /// Zero between steps.
    gradients: Vec<Vec<f32>>,
    next: Option<(Batches, Update)>,
    loss: f64,
}

struct Network {
    head: Head,
    program: Program,
    expander: Expander,
    device: Device,
}

impl Host {
    pub fn new(blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let (program, device) = (blueprint.program(), Device::flex());
        let expander = Expander::new(&program, &device);
        Self {
            network: Network { head: blueprint.head, program, expander, device },
            state,
            gradients: Vec::new(),
            next: None,
            loss: 0.0,
        }
    }
}

impl Network {
    /// Each layer's tensors. A layer on the one-hot input needs none.
    fn weights(&self, parameters: &[f32]) -> Vec<Weights> {
        let weights = |(index, layer)| match self.program.sparse_layers().any(|own| own == index) {
            true => Weights(Vec::new()),
            false => Weights::new(layer, parameters, &self.device),
        };
        self.program.layers.iter().enumerate().map(weights).collect()
    }

    /// Adds the gradient of the chunk's summed loss, over `samples`, to `out`. Returns that loss.
    fn differentiate(
        &self,
        parameters: &[f32],
        weights: &[Weights],
        chunk: &Chunk,
        samples: usize,
        out: &mut [f32],
    ) -> f64 {
        let (program, inputs) = (&self.program, &chunk.inputs);
        let leaves: Vec<_> = weights.iter().map(Weights::tracked).collect();
        let mut summed = Vec::new();
        let outputs = graph::forward_from(program, &leaves, |stage: Stage| {
            let Work::Sparse { layer } = stage.work else {
                let inputs = self.expander.expand_all(inputs).autodiff();
                return graph::planes(program.shapes[stage.value], inputs);
            };
            let layer = &program.layers[layer];
            let mut bias = parameters[layer.bias.clone()].to_vec();
            bias.resize(layer.outputs, 0.0);
            let floor = if stage.relu { 0.0 } else { f32::NEG_INFINITY };
            let mut sums = vec![0.0; inputs.len() * layer.outputs];
            let rows = &parameters[layer.weights.clone()];
            sum_rows(rows, &bias, inputs, 0..inputs.len(), floor, &mut sums);
            let leaf = graph::matrix(sums, layer.outputs, &self.device).autodiff().require_grad();
            summed.push((layer, stage.relu, leaf.clone()));
            leaf
        });
        let loss =
            graph::loss(self.head, outputs, chunk.targets.clone()).div_scalar(samples as f32);
        let mut gradients = loss.backward();
        let mut gradient_of = |leaf: &Tensor<2>| {
            graph::values(
                leaf.grad_remove(&mut gradients).expect("the loss depends on every layer"),
            )
        };

        for (layer, leaves) in program.layers.iter().zip(&leaves) {
            for (range, leaf) in Weights::ranges(layer).zip(&leaves.0) {
                add(&mut out[range], &gradient_of(leaf));
            }
        }
        for (layer, relu, leaf) in summed {
            let mut gradient = gradient_of(&leaf);
            if relu {
                // The ReLU ran with the sum, so its gradient is applied here.
                for (gradient, activation) in gradient.iter_mut().zip(graph::values(leaf.inner())) {
                    *gradient = if activation > 0.0 { *gradient } else { 0.0 };
                }
            }
            spread_rows(&gradient, layer.outputs, inputs, &mut out[layer.weights.clone()]);
            gradient.chunks(layer.outputs).for_each(|row| add(&mut out[layer.bias.clone()], row));
        }
        graph::values(loss.inner())[0].into()
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

fn sum_of_squares(values: &[f32]) -> f64 {
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0f32; 16];
    for values in values.chunks(sums.len()) {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
    }
    sums.into_iter().map(f64::from).sum()
}

impl Engine for Host {
    fn load(&mut self, batches: Batches, updates: Vec<Update>) -> Result<()> {
        self.next = Some((batches, updates[0]));
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let (batches, update) = self.next.take().expect("a batch is loaded first");
        let (samples, chunks) = (batches.samples, batches.into_chunks());
        let Self { network, state, gradients, loss, .. } = self;
        let groups: Vec<_> = chunks.chunks(chunks.len().div_ceil(BUFFERS)).collect();
        gradients.resize_with(groups.len(), || vec![0.0; state.parameters.len()]);
        let tensors = network.weights(&state.parameters);
        let differentiate = |(group, out): (&&[Chunk], &mut Vec<f32>)| -> f64 {
            group
                .iter()
                .map(|chunk| {
                    network.differentiate(&state.parameters, &tensors, chunk, samples, out)
                })
                .sum()
        };
        *loss += groups
            .par_iter()
            .zip(&mut *gradients)
            .map(differentiate)
            .collect::<Vec<_>>()
            .iter()
            .sum::<f64>();

        let (total, others) = gradients.split_first_mut().expect("a batch has a chunk");
        let mut others: Vec<_> = others.iter_mut().map(|other| other.chunks_mut(STRIPE)).collect();
        let stripes: Vec<(_, Vec<_>)> = (total.chunks_mut(STRIPE))
            .map(|total| (total, others.iter_mut().filter_map(Iterator::next).collect()))
            .collect();
        let gather = |(total, others): (&mut [f32], Vec<&mut [f32]>)| {
            for other in others {
                add(total, other);
                other.fill(0.0);
            }
            update.clip_norm.map_or(0.0, |_| sum_of_squares(total))
        };
        let squares: Vec<_> = stripes.into_par_iter().map(gather).collect();
        let scale = update.clipping(squares.iter().sum());
        let State { parameters, first, second } = state;
        let [parameters, first, second, total] =
            [parameters, first, second, total].map(|all| all.par_chunks_mut(STRIPE));
        (parameters, first, second, total).into_par_iter().for_each(
            |(parameters, first, second, total)| {
                update.fused(State { parameters, first, second }, total, scale);
                total.fill(0.0);
            },
        );
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        Ok(self.state.parameters.clone())
    }

    fn state(&self) -> Result<State<Vec<f32>>> {
        Ok(self.state.clone())
    }
}
