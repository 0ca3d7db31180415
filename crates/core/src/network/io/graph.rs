//! A model's forward pass as JSON, from which the Python package builds a PyTorch module.

use serde_json::{Value, json};

use crate::network::{Model, NORM_EPSILON, Op, Program, Shape};

impl Model {
    /// `operations` is null unless its family has kernels. `first_guess` holds the weights and the bias
    /// that are added to the output of any other family's risk head.
    #[doc(hidden)]
    pub fn graph(&self) -> Value {
        let program = self.blueprint.arch.has_kernels().then(|| self.blueprint.program());
        json!({
            "operations": program.as_ref().map(operations),
            "first_guess": self.dimensions().first_guess().filter(|_| program.is_none()),
        })
    }
}

fn operations(program: &Program) -> Vec<Value> {
    let describe = |(&op, shape): (&Op, &Shape)| {
        let (kind, layer) = match op {
            Op::Planes => ("planes", None),
            Op::SparseLinear { layer } | Op::Linear { layer, .. } => ("linear", Some(layer)),
            Op::Convolution { layer, .. } => ("convolution", Some(layer)),
            Op::Norm { layer, .. } => ("norm", Some(layer)),
            Op::Mean(_) => ("mean", None),
            Op::Flatten(_) => ("flatten", None),
            Op::Add(..) => ("add", None),
            Op::Relu(_) => ("relu", None),
        };
        json!({
            "kind": kind,
            "operands": op.operands(),
            "layer": layer.map(|layer| &program.layers[layer].name),
            "shape": [shape.rows, shape.columns, shape.channels],
            "sources": (op == Op::Planes).then(|| program.plane_sources().collect::<Vec<_>>()),
            "epsilon": matches!(op, Op::Norm { .. }).then_some(NORM_EPSILON),
        })
    };
    program.ops.iter().zip(&program.shapes).map(describe).collect()
}
