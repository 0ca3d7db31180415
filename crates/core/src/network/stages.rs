//! A program's operations, fused into the passes that kernels make.

use super::{Op, Program, Value};

/// What a stage computes before its sum and its ReLU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    Planes,
    /// A sum of rows.
    Sparse {
        layer: usize,
    },
    /// A linear layer or a convolution.
    Product {
        from: Value,
        layer: usize,
    },
    Norm {
        from: Value,
        layer: usize,
    },
    Mean {
        from: Value,
    },
    /// Adds a vector to each cell of a grid.
    Spread {
        grid: Value,
        pooled: Value,
    },
    Flatten {
        from: Value,
    },
}

impl Work {
    /// Its layer, if it has weights.
    pub fn layer(self) -> Option<usize> {
        match self {
            Self::Sparse { layer } | Self::Product { layer, .. } | Self::Norm { layer, .. } => {
                Some(layer)
            }
            _ => None,
        }
    }
}

/// An operation, with the addition and the ReLU that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stage {
    pub work: Work,
    /// A value that is added before the ReLU. Only a product has one.
    pub plus: Option<Value>,
    pub relu: bool,
    /// The value that it gives.
    pub value: Value,
}

impl Program {
    /// The stages in the order that they run.
    ///
    /// Panics unless each `Add` of like shapes has a layer as its first operand, and each `Relu` follows a layer or
    /// an `Add`, which nothing else reads.
    pub fn stages(&self) -> Vec<Stage> {
        let readers = |value| self.ops.iter().filter(|op| op.operands().contains(&value)).count();
        let mut stages: Vec<Stage> = Vec::new();
        for (value, &op) in self.ops.iter().enumerate() {
            let begin = |work| Stage { work, plus: None, relu: false, value };
            let mut extend = |from: Value| {
                let open = |stage: &Stage| stage.value == from && !stage.relu && readers(from) == 1;
                let at = stages.iter().position(open);
                Stage { value, ..stages.remove(at.expect("the operand is a layer's own result")) }
            };
            let stage = match op {
                Op::Planes => begin(Work::Planes),
                Op::SparseLinear { layer } => begin(Work::Sparse { layer }),
                Op::Linear { from, layer } | Op::Convolution { from, layer } => {
                    begin(Work::Product { from, layer })
                }
                Op::Norm { from, layer } => begin(Work::Norm { from, layer }),
                Op::Mean(from) => begin(Work::Mean { from }),
                Op::Flatten(from) => begin(Work::Flatten { from }),
                Op::Add(grid, pooled) if self.shapes[grid] != self.shapes[pooled] => {
                    begin(Work::Spread { grid, pooled })
                }
                Op::Add(from, other) => {
                    let stage = extend(from);
                    assert!(matches!(stage, Stage { work: Work::Product { .. }, plus: None, .. }));
                    Stage { plus: Some(other), ..stage }
                }
                Op::Relu(from) => Stage { relu: true, ..extend(from) },
            };
            stages.push(stage);
        }
        stages
    }
}
