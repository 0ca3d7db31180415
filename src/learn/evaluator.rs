//! A network's forward pass through Burn, on any device.

use burn_tensor::Tensor;

use super::{
    Device,
    graph::{self, Expander},
};
use crate::network::{Blueprint, Evaluator, Sparse};

pub(super) struct DeviceEvaluator {
    blueprint: Blueprint,
    tensors: Vec<Tensor<2>>,
    expander: Expander,
}

impl DeviceEvaluator {
    pub fn new(device: &Device, blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let tensor = |slot: graph::Slot| {
            graph::matrix(parameters[slot.range].to_vec(), slot.shape[1], &device.burn)
        };
        Self {
            blueprint: blueprint.clone(),
            tensors: graph::slots(blueprint).into_iter().map(tensor).collect(),
            expander: Expander::new(blueprint, &device.burn),
        }
    }
}

impl Evaluator for DeviceEvaluator {
    fn forward(&self, inputs: &Sparse) -> Vec<f32> {
        let most = if self.blueprint.arch.is_convolutional() { 1024 } else { 8192 };
        let launch = |start: usize| {
            // Padding to a power of two keeps the shapes, and so the compiled kernels, few.
            let rows = most.min(inputs.len() - start).next_power_of_two().max(16);
            graph::forward(
                &self.blueprint,
                &self.tensors,
                self.expander.expand(inputs.rows().skip(start), rows),
            )
        };
        // Everything is queued before anything is read back.
        let queued: Vec<_> = (0..inputs.len()).step_by(most).map(launch).collect();
        queued
            .into_iter()
            .flat_map(graph::values)
            .take(inputs.len() * self.blueprint.outputs())
            .collect()
    }

    fn games_at_once(&self) -> usize {
        1024
    }
}

/// The agent backend that fast inference is checked against: Burn's forward pass on the CPU.
pub(crate) fn burn_twin(model: &crate::network::Model) -> crate::Result<Box<dyn Evaluator>> {
    Ok(Box::new(DeviceEvaluator::new(&Device::cpu(), &model.blueprint, &model.parameters)))
}
