//! The engine for the CPU. A batch's chunks go through Burn on separate threads, and an MLP's
//! one-hot first layer is a sum of rows in place of a product with a matrix of zeros.

use burn_tensor::{Device, Tensor};
use rayon::prelude::*;

use super::{Batch, Engine, State, Update};
use crate::{
    learn::{
        batch::Chunk,
        graph::{self, Expander, Slot},
    },
    network::{
        Blueprint,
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
    loss: f64,
}

struct Network {
    blueprint: Blueprint,
    /// The slots that become Burn tensors.
    dense: Vec<Slot>,
    entry: Entry,
    device: Device,
}

/// How inputs reach the tensors.
enum Entry {
    Summed { weights: Slot, bias: Slot, skip: Option<Slot> },
    Expanded(Box<Expander>),
}

impl Host {
    pub fn new(blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let (mut dense, device) = (graph::slots(blueprint), Device::flex());
        let entry = if blueprint.arch.is_convolutional() {
            Entry::Expanded(Box::new(Expander::new(blueprint, &device)))
        } else {
            let skip = if dense.len() % 2 == 1 { dense.pop() } else { None };
            Entry::Summed { weights: dense.remove(0), bias: dense.remove(0), skip }
        };
        Self {
            network: Network { blueprint: blueprint.clone(), dense, entry, device },
            state,
            gradients: Vec::new(),
            loss: 0.0,
        }
    }
}

impl Network {
    /// Adds the gradient of the chunk's summed loss, over `samples`, to `out`. Returns that loss.
    fn differentiate(
        &self,
        parameters: &[f32],
        tensors: &[Tensor<2>],
        chunk: &Chunk,
        samples: usize,
        out: &mut [f32],
    ) -> f64 {
        let leaves: Vec<_> =
            tensors.iter().map(|tensor| tensor.clone().autodiff().require_grad()).collect();
        let inputs = &chunk.inputs;
        let summed = |weights: &Slot, bias: &[f32], floor| {
            let mut sums = vec![0.0; inputs.len() * bias.len()];
            sum_rows(
                &parameters[weights.range.clone()],
                bias,
                inputs,
                0..inputs.len(),
                floor,
                &mut sums,
            );
            graph::matrix(sums, bias.len(), &self.device).autodiff().require_grad()
        };
        let mut sums = Vec::new();
        let outputs = match &self.entry {
            Entry::Expanded(expander) => {
                graph::forward(&self.blueprint, &leaves, expander.expand_all(inputs).autodiff())
            }
            Entry::Summed { weights, bias, skip } => {
                sums.push(summed(weights, &parameters[bias.range.clone()], 0.0));
                sums.extend(skip.iter().map(|skip| summed(skip, &[0.0], f32::NEG_INFINITY)));
                sums[1..].iter().fold(
                    graph::dense_layers(leaves.as_chunks().0, sums[0].clone()),
                    |outputs, skip| outputs + skip.clone(),
                )
            }
        };
        let loss = graph::loss(self.blueprint.head, outputs, chunk.targets.clone())
            .div_scalar(samples as f32);
        let mut gradients = loss.backward();
        let mut gradient_of = |leaf: &Tensor<2>| {
            graph::values(
                leaf.grad_remove(&mut gradients).expect("the loss depends on every layer"),
            )
        };

        for (slot, leaf) in self.dense.iter().zip(&leaves) {
            add(&mut out[slot.range.clone()], &gradient_of(leaf));
        }
        if let Entry::Summed { weights, bias, skip } = &self.entry {
            if let Some(skip) = skip {
                spread_rows(&gradient_of(&sums[1]), 1, inputs, &mut out[skip.range.clone()]);
            }
            // The first layer's ReLU ran with its sum, so its gradient is applied here.
            let (mut gradient, width) = (gradient_of(&sums[0]), bias.range.len());
            for (gradient, activation) in
                gradient.iter_mut().zip(graph::values(sums.swap_remove(0).inner()))
            {
                *gradient = if activation > 0.0 { *gradient } else { 0.0 };
            }
            spread_rows(&gradient, width, inputs, &mut out[weights.range.clone()]);
            gradient.chunks(width).for_each(|row| add(&mut out[bias.range.clone()], row));
        }
        graph::values(loss.inner())[0].into()
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

impl Engine for Host {
    fn step(&mut self, batch: &Batch, update: Update) {
        let Self { network, state, gradients, loss } = self;
        let groups: Vec<_> = batch.chunks.chunks(batch.chunks.len().div_ceil(BUFFERS)).collect();
        gradients.resize_with(groups.len(), || vec![0.0; state.parameters.len()]);
        let tensor = |slot: &Slot| {
            graph::matrix(
                state.parameters[slot.range.clone()].to_vec(),
                slot.shape[1],
                &network.device,
            )
        };
        let tensors: Vec<_> = network.dense.iter().map(tensor).collect();
        let differentiate = |(group, out): (&&[Chunk], &mut Vec<f32>)| -> f64 {
            group
                .iter()
                .map(|chunk| {
                    network.differentiate(&state.parameters, &tensors, chunk, batch.samples, out)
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

        let mut buffers: Vec<_> =
            gradients.iter_mut().map(|buffer| buffer.chunks_mut(STRIPE)).collect();
        let states = state
            .parameters
            .chunks_mut(STRIPE)
            .zip(state.first.chunks_mut(STRIPE))
            .zip(state.second.chunks_mut(STRIPE));
        let stripes: Vec<(_, Vec<_>)> = states
            .map(|stripe| (stripe, buffers.iter_mut().filter_map(Iterator::next).collect()))
            .collect();
        stripes.into_par_iter().for_each(|(((parameters, first), second), mut buffers)| {
            let (total, others) = buffers.split_at_mut(1);
            others.iter().for_each(|other| add(total[0], other));
            update.fused(State { parameters, first, second }, total[0]);
            buffers.iter_mut().for_each(|buffer| buffer.fill(0.0));
        });
    }

    fn take_loss(&mut self) -> f64 {
        std::mem::take(&mut self.loss)
    }

    fn steps_between_reads(&self) -> u64 {
        1
    }

    fn parameters(&self) -> Vec<f32> {
        self.state.parameters.clone()
    }

    fn state(&self) -> State<Vec<f32>> {
        self.state.clone()
    }
}
