//! A network's forward pass through Burn, on any device.

use super::{
    Device,
    graph::{self, Expander, Weights},
};
use crate::network::{Blueprint, Evaluator, Program, Sparse};

pub(super) struct DeviceEvaluator {
    blueprint: Blueprint,
    program: Program,
    layers: Vec<Weights>,
    expander: Expander,
}

impl DeviceEvaluator {
    pub fn new(device: &Device, blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let program = blueprint.program();
        let weights = |layer| Weights::new(layer, parameters, &device.burn);
        Self {
            blueprint: blueprint.clone(),
            layers: program.layers.iter().map(weights).collect(),
            expander: Expander::new(&program, &device.burn),
            program,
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
                &self.program,
                &self.layers,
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
