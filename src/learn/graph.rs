//! The network and its loss as Burn tensors.

use std::ops::Range;

use burn_tensor::{
    Device, Int, Tensor, TensorData,
    activation::{log_softmax, relu},
};

use super::batch::targets_per_sample;
use crate::{
    game::WIDTH,
    network::{Blueprint, Head, Role, Sparse},
};

/// A layer's weights or bias: where it lies among the parameters, and its shape.
#[derive(Clone)]
pub(super) struct Slot {
    pub range: Range<usize>,
    pub shape: [usize; 2],
}

/// Each layer's weights and then its bias, in the order of the parameters.
pub(super) fn slots(blueprint: &Blueprint) -> Vec<Slot> {
    let both = |layer: crate::network::Layer| {
        let bias = (layer.role != Role::Skip)
            .then_some(Slot { range: layer.bias, shape: [1, layer.outputs] });
        [Slot { range: layer.weights, shape: [layer.inputs, layer.outputs] }]
            .into_iter()
            .chain(bias)
    };
    blueprint.layers().into_iter().flat_map(both).collect()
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
    pub fn new(blueprint: &Blueprint, device: &Device) -> Self {
        let masks = TensorData::new((0..BITS).map(|bit| 1i32 << bit).collect(), [1, 1, BITS]);
        Self { width: blueprint.inputs(), masks: Tensor::from_data(masks, device) }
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

/// The network's outputs. `tensors` follow [`slots`].
pub(super) fn forward(
    blueprint: &Blueprint,
    tensors: &[Tensor<2>],
    inputs: Tensor<2>,
) -> Tensor<2> {
    let (layers, skip) = tensors.as_chunks::<2>();
    if blueprint.arch.is_convolutional() {
        let (convolutions, dense) = layers.split_at(blueprint.arch.hidden_layers());
        return dense_layers(dense, convolve(blueprint, convolutions, inputs));
    }
    let outputs = dense_layers(layers, inputs.clone());
    skip.iter().fold(outputs, |outputs, skip| outputs + inputs.clone().matmul(skip.clone()))
}

/// Dense layers, with ReLU after all but the last.
pub(super) fn dense_layers(layers: &[[Tensor<2>; 2]], mut values: Tensor<2>) -> Tensor<2> {
    for (i, [weights, bias]) in layers.iter().enumerate() {
        values = values.matmul(weights.clone()) + bias.clone();
        if i + 1 < layers.len() {
            values = relu(values);
        }
    }
    values
}

/// 3×3 convolutions as matrix products, on the flat layout that `network::cnn` describes.
fn convolve(blueprint: &Blueprint, layers: &[[Tensor<2>; 2]], inputs: Tensor<2>) -> Tensor<2> {
    const ROW: usize = WIDTH + 1;
    let (boards, height, device) = (inputs.dims()[0], blueprint.height(), inputs.device());
    let area = (height + 1) * ROW;
    let cells = boards * area;

    let picture = inputs.clone().narrow(1, 0, height * WIDTH).reshape([boards, height, WIDTH, 1]);
    let constants = match blueprint.head {
        Head::Policy => inputs.narrow(1, height * WIDTH, 7).reshape([boards, 1, 1, 7]),
        _ => Tensor::ones([1, 1, 1, 1], &device),
    };
    let planes = Tensor::cat(
        vec![picture, constants.expand([boards, height, WIDTH, blueprint.planes() - 1])],
        3,
    );
    let mut maps = Tensor::<4>::zeros([boards, height + 1, ROW, blueprint.planes()], &device)
        .slice_assign([0..boards, 0..height, 0..WIDTH, 0..blueprint.planes()], planes)
        .reshape([cells, blueprint.planes()]);
    let real = (0..cells).map(|cell| f32::from(cell % ROW < WIDTH && cell % area / ROW < height));
    let real = matrix(real.collect(), 1, &device);

    for (i, [weights, bias]) in layers.iter().enumerate() {
        let channels = maps.dims()[1];
        let margin = Tensor::zeros([ROW + 1, channels], &device);
        let padded = Tensor::cat(vec![margin.clone(), maps.clone(), margin], 0);
        // Each cell beside its left and right neighbours; the rows below and above are then offsets.
        let triples = Tensor::cat(
            (0..3).map(|dx| padded.clone().narrow(0, dx, cells + 2 * ROW)).collect(),
            1,
        );
        let product = |dy: usize| {
            triples.clone().narrow(0, dy * ROW, cells).matmul(weights.clone().narrow(
                0,
                dy * 3 * channels,
                3 * channels,
            ))
        };
        let sum = product(0) + product(1) + product(2) + bias.clone();
        maps = relu(if i > 0 && blueprint.arch.is_residual() { sum + maps } else { sum });
        if i + 1 < layers.len() {
            maps = maps * real.clone();
        }
    }
    let channels = maps.dims()[1];
    let maps = maps.reshape([boards, height + 1, ROW * channels]).slice([
        0..boards,
        0..height,
        0..WIDTH * channels,
    ]);
    maps.reshape([boards, height * WIDTH * channels])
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
