//! The network and its loss as Burn tensors.

use std::ops::Range;

use burn_tensor::{
    Device, Int, Tensor, TensorData,
    activation::{log_softmax, relu},
};

use super::batch::targets_per_sample;
use crate::network::{Head, Layer, NORM_EPSILON, Op, Program, Shape};

/// A layer's weights, `[inputs, outputs]`, and its bias, `[1, outputs]`, if it has one.
#[derive(Clone)]
pub(super) struct Weights(pub Vec<Tensor<2>>);

impl Weights {
    /// Where each of its tensors lies among the parameters.
    pub fn ranges(layer: &Layer) -> impl Iterator<Item = Range<usize>> + use<> {
        [layer.weights.clone(), layer.bias.clone()].into_iter().filter(|range| !range.is_empty())
    }

    pub fn new(layer: &Layer, parameters: &[f32], device: &Device) -> Self {
        let tensor =
            |range: Range<usize>| matrix(parameters[range].to_vec(), layer.outputs, device);
        Self(Self::ranges(layer).map(tensor).collect())
    }

    /// The same tensors, as leaves whose gradients Burn will find.
    pub fn tracked(&self) -> Self {
        Self(self.0.iter().map(|tensor| tensor.clone().autodiff().require_grad()).collect())
    }

    fn biased(&self, products: Tensor<2>) -> Tensor<2> {
        self.0[1..].iter().fold(products, |sums, bias| sums + bias.clone())
    }

    fn linear(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.biased(inputs.matmul(self.0[0].clone()))
    }
}

fn matrix(values: Vec<f32>, columns: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / columns;
    Tensor::from_data(TensorData::new(values, [rows, columns]), device)
}

pub(super) fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec_as().expect("float tensors convert to f32")
}

/// Bits sent in each integer. Leaving out the sign bit keeps shifts alike on every backend.
const BITS: usize = 31;

/// Sends inputs to the device as packed bits, and unpacks them there.
pub(super) struct Expander {
    width: usize,
    /// 1, 2, 4 and so on.
    masks: Tensor<3, Int>,
}

impl Expander {
    pub fn new(program: &Program, device: &Device) -> Self {
        let masks = TensorData::new((0..BITS).map(|bit| 1i32 << bit).collect(), [1, 1, BITS]);
        Self { width: program.inputs, masks: Tensor::from_data(masks, device) }
    }

    /// A `[rows, width]` matrix of 0 and 1 from `on`, padded with empty rows.
    pub fn expand<'a>(&self, on: impl Iterator<Item = &'a [u16]>, rows: usize) -> Tensor<2> {
        let words = self.width.div_ceil(BITS);
        let mut packed = vec![0i32; rows * words];
        for (packed, on) in packed.chunks_mut(words).zip(on) {
            on.iter().for_each(|&input| {
                packed[usize::from(input) / BITS] |= 1 << (usize::from(input) % BITS)
            });
        }
        let shape = [rows, words, BITS];
        let packed = Tensor::<3, Int>::from_data(
            TensorData::new(packed, [rows, words, 1]),
            &self.masks.device(),
        );
        let bits = packed
            .expand(shape)
            .bitwise_and(self.masks.clone().expand(shape))
            .not_equal_elem(0)
            .float();
        bits.reshape([rows, words * BITS]).narrow(1, 0, self.width)
    }
}

/// The network's outputs, from a matrix of inputs. Each value is a matrix with a row for each cell
/// of each board.
pub(super) fn forward(program: &Program, layers: &[Weights], inputs: Tensor<2>) -> Tensor<2> {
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
                layers[layer].biased(normal * layers[layer].0[0].clone())
            }
            Op::Mean(from) => grouped(from, shape.cells()).mean_dim(1).reshape(cells),
            Op::Flatten(from) => grouped(from, 1).swap_dims(1, 2).reshape(cells),
            Op::Add(a, b) => (grouped(a, 1) + grouped(b, 1)).reshape(cells),
            Op::Relu(from) => relu(value(from)),
        });
    }
    values.swap_remove(program.output())
}

/// [`Op::Planes`], with a row for each board.
fn planes(program: &Program, inputs: Tensor<2>) -> Tensor<2> {
    let ([boards, _], device) = (inputs.dims(), inputs.device());
    let sources: Vec<_> = program.plane_sources().map(|source| source as i32).collect();
    let sources = TensorData::new(sources, [program.planes.len()]);
    let constants = matrix([0.0, 1.0].repeat(boards), 2, &device);
    Tensor::cat(vec![inputs, constants], 1).select(1, Tensor::<1, Int>::from_data(sources, &device))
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

/// The sum of the samples' losses: Huber's for a quantity, and otherwise masked cross-entropy.
pub(super) fn loss(head: Head, outputs: Tensor<2>, targets: Vec<f32>) -> Tensor<1> {
    let targets = matrix(targets, targets_per_sample(head), &outputs.device());
    if head.is_quantity() {
        // With the clamped error held constant, this has Huber's value and gradient.
        let error = outputs - targets;
        let clamped = error.clone().detach().clamp(-1.0, 1.0);
        return ((error - clamped.clone().mul_scalar(0.5)) * clamped).sum();
    }
    let logits = outputs.reshape(targets.dims()) + targets.clone().clamp_max(0.0).mul_scalar(1e9);
    (log_softmax(logits, 1) * targets.clamp_min(0.0)).sum().neg()
}
