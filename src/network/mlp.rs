//! An MLP's forward pass on the CPU.

use super::{
    Blueprint, Evaluator, Role, Sparse,
    dense::Tail,
    embedding::Embedding,
    kernels::{BLOCK, lines},
};

pub(super) struct Mlp {
    first: Embedding,
    rest: Tail,
    skip: Option<Vec<f32>>,
    outputs: usize,
}

impl Mlp {
    pub fn new(blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let mut layers = blueprint.layers();
        let skip = layers.pop_if(|layer| layer.role == Role::Skip);
        Self {
            first: Embedding::new(&layers[0], parameters),
            rest: Tail::new(&layers[1..], parameters),
            skip: skip.map(|layer| parameters[layer.weights].to_vec()),
            outputs: blueprint.outputs(),
        }
    }
}

impl Evaluator for Mlp {
    fn forward(&self, inputs: &Sparse) -> Vec<f32> {
        let mut out = Vec::with_capacity(inputs.len() * self.outputs);
        let width = self.first.lines();
        let mut hidden = lines(inputs.len().min(BLOCK) * self.first.lines());
        for start in (0..inputs.len()).step_by(BLOCK) {
            let rows = start..inputs.len().min(start + BLOCK);
            self.first.apply(inputs, rows.clone(), &mut hidden);
            self.rest.finish(&hidden[..rows.len() * width], width, &mut out);
        }
        if let Some(skip) = &self.skip {
            for (row, out) in out.iter_mut().enumerate() {
                *out += inputs.row(row).iter().map(|&input| skip[usize::from(input)]).sum::<f32>();
            }
        }
        out
    }
}
