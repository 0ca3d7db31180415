//! What goes around a product in half precision: making its operands, taking its f32 result, and
//! keeping the loss scale. The product itself is CubeCL's.

use super::{
    optimizer::SKIP,
    product::{Geometry, Pass, activation, add_to, input_gradient, patch},
    *,
};

pub type HalfQuad = Vector<half::f16, Const<4>>;

// The floats of the loss scale.
/// What gradients are multiplied by before they are rounded, so that small ones do not become 0.
pub const SCALE: usize = 0;
/// The steps since it last changed.
const STEADY: usize = 1;
/// Not 0 if a gradient of the running step was too large.
const OVERFLOWED: usize = 2;
const SCALE_FLOATS: usize = 3;

/// The loss scale that a run starts with. It leaves room for a sample's gradient of 256.
pub fn first_scale(batch: usize) -> Vec<f32> {
    let mut floats = vec![0.0; SCALE_FLOATS];
    floats[SCALE] = 256.0 * batch.next_power_of_two() as f32;
    floats
}

const LARGEST_HALF: f32 = 65_504.0;
/// The steps without an overflow after which the scale doubles, and the most that it may be.
pub const STEPS_TO_GROW: usize = 500;
const LARGEST_SCALE: f32 = 4_294_967_296.0;

/// A matrix that is made in half precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// For each cell, the window of input around it, and then a 1 for the bias.
    Patches,
    /// For each of those, its weights.
    Weights,
    /// For each cell, its output's gradient, scaled.
    Gradients,
    /// For each cell, the turned window of those around it.
    GradientPatches,
    /// For each channel of input, its weights in each tap.
    WeightsByChannel,
}

/// Makes an operand, with a thread for each quad. Its rows and columns are padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Narrow(pub Operand, pub Geometry);

impl Narrow {
    /// Quads in a row. They fill whole tiles of a tensor core.
    pub fn pitch(self) -> usize {
        let Self(operand, layer) = self;
        let quads = match operand {
            Operand::Patches => layer.depth() + 1,
            Operand::Weights | Operand::Gradients => layer.width,
            Operand::GradientPatches | Operand::WeightsByChannel => layer.taps() * layer.width,
        };
        quads.next_multiple_of(4)
    }
}

/// Does to a product's result what [`Product`](super::product::Product) does to its sums, and takes
/// the loss scale out of a gradient. It has a thread for each quad that it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Finish {
    pub pass: Pass,
    pub layer: Geometry,
    pub relu: bool,
    pub plus: bool,
}

/// Ends a step's gradient. After an overflow it halves the scale and has the optimiser skip the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rescale;

kernel!(Narrow => narrow(values: Quad; out: HalfQuad, scale: f32; rows, start, quads));
kernel!(Finish => finish(
    sums: Quad, gradient: Quad, extra: Quad, scale: f32; out: Quad; quads, start, accumulate
));
kernel!(Rescale => rescale(; scale: f32, schedule: u32; patience), |_| SCALAR);

#[cube]
fn narrow(
    values: &[Quad],
    out: &mut [HalfQuad],
    scale: &mut [f32],
    rows: usize,
    start: usize,
    quads: usize,
    #[comptime] spec: Narrow,
) {
    let (operand, layer, pitch) = comptime![(spec.0, spec.1, spec.pitch())];
    let index = thread();
    if index < quads {
        let row = index / pitch;
        let quad = index % pitch;
        let mut value = zeros();
        if comptime![operand == Operand::Patches] {
            value = patch(values, row, rows, quad, layer.channels, layer, false);
            if row < rows && quad == comptime![layer.depth()] {
                value.insert(0usize, 1.0f32);
            }
        } else if comptime![operand == Operand::GradientPatches] {
            value = patch(values, row, rows, quad, layer.width, layer, true);
        } else if comptime![operand == Operand::WeightsByChannel] {
            if quad < comptime![layer.taps() * layer.width] {
                let input = quad / layer.width * comptime![4 * layer.channels] + row;
                value = values[start + input * layer.width + quad % layer.width];
            }
        } else if row < rows && quad < layer.width {
            value = values[start + row * layer.width + quad];
        }
        if comptime![matches!(operand, Operand::Gradients | Operand::GradientPatches)] {
            value *= Quad::new(scale[SCALE]);
            // Shaders need not have infinities, so an overflow is caught before it happens.
            let bounded = clamp(value, Quad::new(-LARGEST_HALF), Quad::new(LARGEST_HALF));
            if sum_of((value - bounded).abs()) > 0.0 {
                scale[OVERFLOWED] = 1.0f32;
            }
            value = bounded;
        }
        out[index] = HalfQuad::cast_from(value);
    }
}

#[cube]
fn finish(
    sums: &[Quad],
    gradient: &[Quad],
    extra: &[Quad],
    scale: &[f32],
    out: &mut [Quad],
    quads: usize,
    start: usize,
    accumulate: usize,
    #[comptime] spec: Finish,
) {
    let layer = comptime![spec.layer];
    let pitch = comptime![Narrow(Operand::Weights, layer).pitch()];
    let at = thread();
    if at < quads {
        let row = at / layer.width;
        if comptime![spec.pass == Pass::Forward] {
            let sum = sums[row * pitch + at % layer.width];
            out[at] = activation(sum, extra, at, spec.relu, spec.plus);
        } else if comptime![spec.pass == Pass::Inputs] {
            let sum = sums[at] / Quad::new(scale[SCALE]);
            out[at] = input_gradient(sum, gradient, extra, at, spec.relu, spec.plus);
        } else {
            // The rows of a span's partial sum, and those of its padded product.
            let (own, padded) =
                comptime![(4 * layer.depth() + 1, 4 * Narrow(Operand::Patches, layer).pitch())];
            let sum = sums[(row / own * padded + row % own) * pitch + at % layer.width];
            add_to(out, start + at, sum / Quad::new(scale[SCALE]), accumulate);
        }
    }
}

#[cube]
fn rescale(scale: &mut [f32], schedule: &mut [u32], patience: usize, #[comptime] _spec: Rescale) {
    let overflowed = scale[OVERFLOWED] != 0.0;
    schedule[SKIP] = select(overflowed, 1u32, 0u32);
    scale[OVERFLOWED] = 0.0f32;
    scale[STEADY] += 1.0f32;
    if overflowed || scale[STEADY] >= patience as f32 {
        scale[SCALE] = min(scale[SCALE] * select(overflowed, 0.5f32, 2.0f32), LARGEST_SCALE);
        scale[STEADY] = 0.0f32;
    }
}
