//! The plain twin of the other engines, and the engine of the ndarray backend: all in Burn's tensors.

use burn_tensor::{Device, Tensor, TensorData};

use super::{Batches, Engine, State, Update};
use crate::{
    Result,
    learn::graph::{self, Expander, Weights},
    network::{Blueprint, Head, Layer, Program},
};

pub(in crate::learn) struct Plain {
    head: Head,
    program: Program,
    expander: Expander,
    state: State<Tensor<1>>,
    next: Option<(Batches, Update)>,
    loss: f64,
}

impl Plain {
    pub fn new(device: &Device, blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let count = state.parameters.len();
        let upload = |values: Vec<f32>| Tensor::from_data(TensorData::new(values, [count]), device);
        Self {
            head: blueprint.head,
            program: blueprint.program(),
            expander: Expander::new(&blueprint.program(), device),
            state: state.map(upload),
            next: None,
            loss: 0.0,
        }
    }
}

impl Engine for Plain {
    fn load(&mut self, batches: Batches, updates: Vec<Update>) -> Result<()> {
        self.next = Some((batches, updates[0]));
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let (batches, update) = self.next.take().expect("a batch is loaded first");
        let (samples, chunks) = (batches.samples, batches.into_chunks());
        let weights = |layer: &Layer| {
            let tensor = |range: std::ops::Range<usize>| {
                let flat = self.state.parameters.clone().narrow(0, range.start, range.len());
                flat.reshape([range.len() / layer.outputs, layer.outputs])
            };
            Weights(Weights::ranges(layer).map(tensor).collect()).tracked()
        };
        let leaves: Vec<_> = self.program.layers.iter().map(weights).collect();
        let rows = chunks.iter().map(|chunk| chunk.inputs.len()).sum();
        let inputs =
            self.expander.expand(chunks.iter().flat_map(|chunk| chunk.inputs.rows()), rows);
        let targets = chunks.iter().flat_map(|chunk| &chunk.targets).copied().collect();

        let outputs = graph::forward(&self.program, &leaves, inputs.autodiff());
        let loss = graph::loss(self.head, outputs, targets).div_scalar(samples as f32);
        let mut gradients = loss.backward();
        let flat = |leaf: &Tensor<2>| {
            leaf.grad_remove(&mut gradients)
                .expect("the loss depends on every layer")
                .flatten::<1>(0, 1)
        };
        let gradient = Tensor::cat(leaves.iter().flat_map(|layer| &layer.0).map(flat).collect(), 0);
        let mut state = update.on_tensors(self.state.clone(), gradient.clone());
        if update.later_share != 1.0 {
            let later = update.later().on_tensors(self.state.clone(), gradient).parameters;
            let first_layer = self.program.first_layer_size();
            let parts = vec![state.parameters.slice(..first_layer), later.slice(first_layer..)];
            state.parameters = Tensor::cat(parts, 0);
        }
        self.state = state;
        self.loss += f64::from(graph::values(loss.inner())[0]);
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        Ok(graph::values(self.state.parameters.clone()))
    }

    fn state(&self) -> Result<State<Vec<f32>>> {
        Ok(self.state.clone().map(graph::values))
    }
}
