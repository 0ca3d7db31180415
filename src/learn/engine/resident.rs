//! The engine for GPUs, and the plain twin of [`Host`](super::Host): parameters, moments and the
//! running loss stay on the device, and each step sends only packed bits and targets.

use burn_tensor::{Tensor, TensorData};

use super::{Batch, Device, Engine, State, Update};
use crate::{
    learn::graph::{self, Expander, Weights},
    network::{Blueprint, Head, Layer, Program},
};

pub(in crate::learn) struct Resident {
    head: Head,
    program: Program,
    expander: Expander,
    /// Flat, so that an update is a few kernel launches however many layers there are.
    state: State<Tensor<1>>,
    loss: Tensor<1>,
}

impl Resident {
    pub fn new(device: &Device, blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let count = state.parameters.len();
        let upload =
            |values: Vec<f32>| Tensor::from_data(TensorData::new(values, [count]), &device.burn);
        Self {
            head: blueprint.head,
            program: blueprint.program(),
            expander: Expander::new(&blueprint.program(), &device.burn),
            state: State {
                parameters: upload(state.parameters),
                first: upload(state.first),
                second: upload(state.second),
            },
            loss: Tensor::zeros([1], &device.burn),
        }
    }
}

impl Engine for Resident {
    fn step(&mut self, batch: &Batch, update: Update) {
        let weights = |layer: &Layer| {
            let tensor = |range: std::ops::Range<usize>| {
                let flat = self.state.parameters.clone().narrow(0, range.start, range.len());
                flat.reshape([range.len() / layer.outputs, layer.outputs])
            };
            Weights(Weights::ranges(layer).map(tensor).collect()).tracked()
        };
        let leaves: Vec<_> = self.program.layers.iter().map(weights).collect();
        let rows = batch.chunks.iter().map(|chunk| chunk.inputs.len()).sum();
        let inputs =
            self.expander.expand(batch.chunks.iter().flat_map(|chunk| chunk.inputs.rows()), rows);
        let targets = batch.chunks.iter().flat_map(|chunk| &chunk.targets).copied().collect();

        let outputs = graph::forward(&self.program, &leaves, inputs.autodiff());
        let loss = graph::loss(self.head, outputs, targets).div_scalar(batch.samples as f32);
        let mut gradients = loss.backward();
        let flat = |leaf: &Tensor<2>| {
            leaf.grad_remove(&mut gradients)
                .expect("the loss depends on every layer")
                .flatten::<1>(0, 1)
        };
        let gradient = Tensor::cat(leaves.iter().flat_map(|layer| &layer.0).map(flat).collect(), 0);
        self.state = update.on_tensors(self.state.clone(), gradient);
        self.loss = self.loss.clone() + loss.inner();
    }

    fn take_loss(&mut self) -> f64 {
        let zero = self.loss.zeros_like();
        graph::values(std::mem::replace(&mut self.loss, zero))[0].into()
    }

    fn steps_between_reads(&self) -> u64 {
        // ndarray has no queue to stall, and its steps are slow.
        if self.loss.device() == Device::ndarray().burn { 1 } else { 32 }
    }

    fn parameters(&self) -> Vec<f32> {
        graph::values(self.state.parameters.clone())
    }

    fn state(&self) -> State<Vec<f32>> {
        let State { parameters, first, second } = self.state.clone();
        State {
            parameters: graph::values(parameters),
            first: graph::values(first),
            second: graph::values(second),
        }
    }
}
