//! A network's forward pass through Burn's tensors.

use burn_tensor::Device;

use super::graph::{self, Expander, Weights};
use crate::network::{Blueprint, Evaluator, Model, Program, Sparse};

/// Rows in one pass, which bounds the memory of a CNN's.
const ROWS: usize = 1024;

pub(super) struct PlainEvaluator {
    program: Program,
    layers: Vec<Weights>,
    expander: Expander,
}

impl PlainEvaluator {
    pub fn new(device: &Device, blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let program = blueprint.program();
        let weights = |layer| Weights::new(layer, parameters, device);
        Self {
            layers: program.layers.iter().map(weights).collect(),
            expander: Expander::new(&program, device),
            program,
        }
    }
}

impl Evaluator for PlainEvaluator {
    fn forward(&self, inputs: &Sparse) -> crate::Result<Vec<f32>> {
        let pass = |start: usize| {
            let rows =
                self.expander.expand(inputs.rows().skip(start), ROWS.min(inputs.len() - start));
            graph::values(graph::forward(&self.program, &self.layers, rows))
        };
        Ok((0..inputs.len()).step_by(ROWS).flat_map(pass).collect())
    }

    fn games_at_once(&self) -> usize {
        ROWS
    }
}

/// The agent backend that fast inference is checked against: Burn's forward pass on the CPU.
pub(crate) fn burn_twin(model: &Model) -> crate::Result<Box<dyn Evaluator>> {
    Ok(Box::new(PlainEvaluator::new(&Device::flex(), &model.blueprint, &model.parameters)))
}
