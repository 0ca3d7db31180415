//! The network and its loss as Burn tensors.

use std::ops::Range;

use burn_tensor::{
    Device, Int, Tensor, TensorData,
    activation::{log_softmax, relu},
};

use super::batch::targets_per_sample;
use crate::network::{Head, Layer, Program, Shape, Sparse, Stage, Work};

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

pub(super) fn matrix(values: Vec<f32>, columns: usize, device: &Device) -> Tensor<2> {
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

    pub fn expand_all(&self, inputs: &Sparse) -> Tensor<2> {
        self.expand(inputs.rows(), inputs.len())
    }
}

/// The network's outputs, from a matrix of inputs.
pub(super) fn forward(program: &Program, layers: &[Weights], inputs: Tensor<2>) -> Tensor<2> {
    forward_from(program, layers, |stage| match stage.work {
        Work::Sparse { layer } => activate(stage, layers[layer].linear(inputs.clone())),
        _ => planes(program.shapes[stage.value], inputs.clone()),
    })
}

/// The network's outputs. `enter` gives the value of each stage that reads the inputs.
///
/// A grid is a matrix with a row for each cell, and with a blank column at the end of each row of
/// the board and a blank row on top. A convolution is then three matrix products.
pub(super) fn forward_from(
    program: &Program,
    layers: &[Weights],
    mut enter: impl FnMut(Stage) -> Tensor<2>,
) -> Tensor<2> {
    let mut values: Vec<Option<Tensor<2>>> = vec![None; program.ops.len()];
    let known = |value: &Option<Tensor<2>>| value.clone().expect("an earlier stage gives it");
    let (stages, mut real) = (program.stages(), None);
    for &stage in &stages {
        let Work::Product { from, layer } = stage.work else {
            values[stage.value] = Some(enter(stage));
            continue;
        };
        let (input, shape) = (known(&values[from]), program.shapes[from]);
        let sums = match program.layers[layer].slides {
            true => convolve(shape, &layers[layer], input),
            false => layers[layer].linear(flatten(shape, input)),
        };
        let sums = stage.plus.iter().fold(sums, |sums, &plus| sums + known(&values[plus]));
        let mut value = activate(stage, sums);
        // A convolution needs the blanks to be zero again.
        let convolves = |next: &Stage| matches!(next.work, Work::Product { from, layer } if from == stage.value && program.layers[layer].slides);
        if stages.iter().any(convolves) {
            let real = real.get_or_insert_with(|| real_cells(shape, &value));
            value = value * real.clone();
        }
        values[stage.value] = Some(value);
    }
    known(&values[program.output()])
}

fn activate(stage: Stage, sums: Tensor<2>) -> Tensor<2> {
    if stage.relu { relu(sums) } else { sums }
}

/// Cells from one row to the next, and from one board to the next, with the blanks.
fn strides(shape: Shape) -> (usize, usize) {
    (shape.columns + 1, (shape.rows + 1) * (shape.columns + 1))
}

/// A column with 1 for each cell of `grid` that is not a blank.
fn real_cells(shape: Shape, grid: &Tensor<2>) -> Tensor<2> {
    let (row, area) = strides(shape);
    let is_real = |cell| f32::from(cell % row < shape.columns && cell % area / row < shape.rows);
    matrix((0..grid.dims()[0]).map(is_real).collect(), 1, &grid.device())
}

/// [`Op::Planes`](crate::network::Op::Planes).
pub(super) fn planes(shape: Shape, inputs: Tensor<2>) -> Tensor<2> {
    let (Shape { rows, columns, channels }, (row, area)) = (shape, strides(shape));
    let ([boards, width], device) = (inputs.dims(), inputs.device());
    let picture = inputs.clone().narrow(1, 0, shape.cells()).reshape([boards, rows, columns, 1]);
    let constants = match width - shape.cells() {
        0 => Tensor::ones([1, 1, 1, 1], &device),
        further => inputs.narrow(1, shape.cells(), further).reshape([boards, 1, 1, further]),
    };
    let planes =
        Tensor::cat(vec![picture, constants.expand([boards, rows, columns, channels - 1])], 3);
    Tensor::<4>::zeros([boards, rows + 1, row, channels], &device)
        .slice_assign([0..boards, 0..rows, 0..columns, 0..channels], planes)
        .reshape([boards * area, channels])
}

fn convolve(shape: Shape, layer: &Weights, grid: Tensor<2>) -> Tensor<2> {
    let ([cells, channels], (row, _)) = (grid.dims(), strides(shape));
    let margin = Tensor::zeros([row + 1, channels], &grid.device());
    let padded = Tensor::cat(vec![margin.clone(), grid, margin], 0);
    // Each cell beside its left and right neighbours; the rows below and above are then offsets.
    let triples =
        Tensor::cat((0..3).map(|dx| padded.clone().narrow(0, dx, cells + 2 * row)).collect(), 1);
    let product = |dy: usize| {
        let cells = triples.clone().narrow(0, dy * row, cells);
        cells.matmul(layer.0[0].clone().narrow(0, dy * 3 * channels, 3 * channels))
    };
    layer.biased(product(0) + product(1) + product(2))
}

/// A row for each board, without the blanks.
fn flatten(shape: Shape, value: Tensor<2>) -> Tensor<2> {
    if shape.cells() == 1 {
        return value;
    }
    let (Shape { rows, columns, channels }, (row, area)) = (shape, strides(shape));
    let boards = value.dims()[0] / area;
    let grid = value.reshape([boards, rows + 1, row * channels]);
    grid.slice([0..boards, 0..rows, 0..columns * channels])
        .reshape([boards, shape.cells() * channels])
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
