//! A list of operations as a Burn module.

use std::sync::Arc;

use burn::{
    module::{Module, Param},
    tensor::{Device, Tensor, activation::relu},
};

use super::{
    backend::{indices, matrix},
    module::Forward,
};
use crate::network::{Layer, NORM_EPSILON, Op, Program, Shape};

#[derive(Module, Debug)]
pub(super) struct Operations {
    layers: Vec<Weights>,
    #[module(skip)]
    program: Arc<Program>,
}

#[derive(Module, Debug)]
struct Weights {
    /// `[inputs, outputs]`.
    weight: Param<Tensor<2>>,
    /// `[1, outputs]`.
    bias: Option<Param<Tensor<2>>>,
}

impl Operations {
    /// Its parameters are 0, and in the order that `program` gives them.
    pub fn new(program: Program, device: &Device) -> Self {
        let weights = |layer: &Layer| {
            let zeros = |rows| Param::from_tensor(Tensor::zeros([rows, layer.outputs], device));
            Weights {
                weight: zeros(layer.inputs),
                bias: (!layer.bias.is_empty()).then(|| zeros(1)),
            }
        };
        Self { layers: program.layers.iter().map(weights).collect(), program: program.into() }
    }
}

impl Forward for Operations {
    /// Each value along the way is a matrix with a row for each cell of each board.
    fn outputs(&self, inputs: Tensor<2>) -> Tensor<2> {
        let Self { program, layers } = self;
        let (mut values, [boards, _]) = (Vec::<Tensor<2>>::new(), inputs.dims());
        for (&op, &shape) in program.ops.iter().zip(&program.shapes) {
            let value = |from: usize| values[from].clone();
            // A board's cells, in groups of `cells` that each match a value with so many.
            let grouped = |from: usize, cells: usize| {
                let own = program.shapes[from];
                value(from).reshape([boards, own.cells() / cells, cells * own.channels])
            };
            let whole = |from: usize| grouped(from, 1).flatten::<2>(1, 2);
            let cells = [boards * shape.cells(), shape.channels];
            values.push(match op {
                Op::Planes => planes(program, inputs.clone()).reshape(cells),
                Op::SparseLinear { layer } => layers[layer].linear(inputs.clone()),
                Op::Linear { from, layer } => layers[layer].linear(whole(from)),
                Op::Convolution { from, layer } => {
                    let window = program.layers[layer].reads;
                    layers[layer].linear(patches(value(from), program.shapes[from], window))
                }
                Op::Norm { from, layer } => {
                    let centred = value(from) - value(from).mean_dim(1);
                    let variance = (centred.clone() * centred.clone()).mean_dim(1);
                    let normal = centred / variance.add_scalar(NORM_EPSILON).sqrt();
                    layers[layer].biased(normal * layers[layer].weight.val())
                }
                Op::Mean(from) => grouped(from, shape.cells()).mean_dim(1).reshape(cells),
                Op::Flatten(from) => grouped(from, 1).swap_dims(1, 2).reshape(cells),
                Op::Add(a, b) => (grouped(a, 1) + grouped(b, 1)).reshape(cells),
                Op::Relu(from) => relu(value(from)),
            });
        }
        values.swap_remove(program.output())
    }
}

impl Weights {
    fn biased(&self, products: Tensor<2>) -> Tensor<2> {
        self.bias.iter().fold(products, |sums, bias| sums + bias.val())
    }

    fn linear(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.biased(inputs.matmul(self.weight.val()))
    }
}

/// [`Op::Planes`], with a row for each board.
fn planes(program: &Program, inputs: Tensor<2>) -> Tensor<2> {
    let ([boards, _], device) = (inputs.dims(), inputs.device());
    let sources = indices(program.plane_sources().map(|source| source as i32).collect(), &device);
    let constants = matrix([0.0, 1.0].repeat(boards), 2, &device);
    Tensor::cat(vec![inputs, constants], 1).select(1, sources)
}

/// For each cell of `grid`, the channels of the cells in the `window` around it.
fn patches(grid: Tensor<2>, shape: Shape, window: Shape) -> Tensor<2> {
    let (Shape { rows, columns, channels }, [cells, _]) = (shape, grid.dims());
    let (boards, below, left) = (cells / shape.cells(), window.rows / 2, window.columns / 2);
    let size = [boards, rows + 2 * below, columns + 2 * left, channels];
    let padded = Tensor::<4>::zeros(size, &grid.device()).slice_assign(
        [0..boards, below..below + rows, left..left + columns, 0..channels],
        grid.reshape([boards, rows, columns, channels]),
    );
    let tap = |tap: usize| {
        let (row, column) = (tap / window.columns, tap % window.columns);
        padded.clone().slice([0..boards, row..row + rows, column..column + columns, 0..channels])
    };
    Tensor::cat((0..window.cells()).map(tap).collect(), 3)
        .reshape([cells, window.cells() * channels])
}
