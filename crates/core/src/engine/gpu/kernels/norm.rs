//! Layer normalisation over each cell's channels, forward and backward. A few neighbouring threads
//! share a cell, and add up their sums in shared memory.

use super::{product::add_to, *};
use crate::network::NORM_EPSILON;

/// The cells that are normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells {
    pub channels: usize,
}

impl Cells {
    /// Quads in a cell.
    fn width(self) -> usize {
        self.channels.div_ceil(4)
    }

    /// Threads for a cell.
    fn lanes(self) -> usize {
        self.width().div_ceil(4).next_power_of_two().min(16)
    }

    fn workgroup(self) -> Workgroup {
        Workgroup::new(GROUP / self.lanes(), self.lanes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Normalise {
    pub cells: Cells,
    pub relu: bool,
}

/// The gradient of the input. It leaves each cell's moments for [`NormWeights`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NormInputs {
    pub cells: Cells,
    /// Whether it adds `earlier`, the gradient that the input has from its other readers.
    pub adds: bool,
}

/// The gradient of the gains and the bias, with a thread for each quad of each span of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NormWeights(pub Cells);

kernel!(Normalise => normalise(
    input: Quad, parameters: Quad; out: Quad; count, start
), |spec| spec.cells.workgroup());
kernel!(NormInputs => norm_inputs(
    input: Quad, parameters: Quad, gradient: Quad, earlier: Quad; out: Quad, moments: f32;
    count, start
), |spec| spec.cells.workgroup());
kernel!(NormWeights => norm_weights(
    input: Quad, moments: f32, gradient: Quad; partials: Quad;
    count, start, span, spans, accumulate
));

/// 1 for each channel of quad number `quad`, and 0 for the padding.
#[cube]
pub fn real(quad: usize, #[comptime] cells: Cells) -> Quad {
    let mut ones = Quad::new(1.0f32);
    if comptime![!cells.channels.is_multiple_of(4)] {
        #[unroll]
        for lane in 0..4usize {
            ones.insert(lane, select(4 * quad + lane < cells.channels, 1.0f32, 0.0f32));
        }
    }
    ones
}

/// The mean over a cell's channels, from each of its threads' sums. Every thread must call it.
#[cube]
fn mean_of(sums: Quad, #[comptime] cells: Cells) -> Quad {
    let lanes = comptime![cells.lanes()];
    let mut total = sum_of(sums);
    if comptime![lanes > 1] {
        let mut totals = Shared::<[f32]>::new_slice(GROUP);
        let unit = UNIT_POS as usize;
        sync_cube();
        totals[unit] = total;
        sync_cube();
        total = 0.0f32;
        for lane in 0..lanes {
            total += totals[unit - unit % lanes + lane];
        }
    }
    Quad::new(total / comptime![cells.channels as f32])
}

/// A cell's mean, and the reciprocal of its standard deviation.
#[derive(CubeType)]
struct Moments {
    mean: Quad,
    scale: Quad,
}

#[cube]
fn moments_of(input: &[Quad], first: usize, #[comptime] cells: Cells) -> Moments {
    let (width, lanes) = comptime![(cells.width(), cells.lanes())];
    let mut sums = zeros();
    for quad in range_stepped(thread() % lanes, width, lanes) {
        sums += input[first + quad];
    }
    let mean = mean_of(sums, cells);
    let mut squares = zeros();
    for quad in range_stepped(thread() % lanes, width, lanes) {
        let centred = (input[first + quad] - mean) * real(quad, cells);
        squares += centred * centred;
    }
    let scale = Quad::new(1.0f32) / (mean_of(squares, cells) + Quad::new(NORM_EPSILON)).sqrt();
    Moments { mean, scale }
}

#[cube]
fn normalise(
    input: &[Quad],
    parameters: &[Quad],
    out: &mut [Quad],
    count: usize,
    start: usize,
    #[comptime] spec: Normalise,
) {
    let (width, lanes) = comptime![(spec.cells.width(), spec.cells.lanes())];
    // Spare threads repeat the last cell, so that all reach the barriers.
    let first = min(thread() / lanes, count - 1) * width;
    let moments = moments_of(input, first, spec.cells);
    if thread() / lanes < count {
        for quad in range_stepped(thread() % lanes, width, lanes) {
            let normal = (input[first + quad] - moments.mean) * moments.scale;
            let mut value = normal * parameters[start + quad] + parameters[start + width + quad];
            if spec.relu {
                value = max(value, zeros());
            }
            out[first + quad] = value;
        }
    }
}

#[cube]
fn norm_inputs(
    input: &[Quad],
    parameters: &[Quad],
    gradient: &[Quad],
    earlier: &[Quad],
    out: &mut [Quad],
    moments: &mut [f32],
    count: usize,
    start: usize,
    #[comptime] spec: NormInputs,
) {
    let cells = comptime![spec.cells];
    let (width, lanes) = comptime![(cells.width(), cells.lanes())];
    let cell = thread() / lanes;
    let first = min(cell, count - 1) * width;
    let own = moments_of(input, first, cells);
    let mut levels = zeros();
    let mut slopes = zeros();
    for quad in range_stepped(thread() % lanes, width, lanes) {
        let term = gradient[first + quad] * parameters[start + quad];
        levels += term;
        slopes += term * (input[first + quad] - own.mean) * own.scale;
    }
    let level = mean_of(levels, cells);
    let slope = mean_of(slopes, cells);
    if cell < count {
        // Normalising takes from the gradient its mean, and its part along the normalised input.
        for quad in range_stepped(thread() % lanes, width, lanes) {
            let pull = level + slope * (input[first + quad] - own.mean) * own.scale;
            let term = gradient[first + quad] * parameters[start + quad];
            let mut value = (term - pull * real(quad, cells)) * own.scale;
            if spec.adds {
                value += earlier[first + quad];
            }
            out[first + quad] = value;
        }
        if thread().is_multiple_of(lanes) {
            moments[2 * cell] = own.mean.extract(0usize);
            moments[2 * cell + 1] = own.scale.extract(0usize);
        }
    }
}

#[cube]
fn norm_weights(
    input: &[Quad],
    moments: &[f32],
    gradient: &[Quad],
    partials: &mut [Quad],
    count: usize,
    start: usize,
    span: usize,
    spans: usize,
    accumulate: usize,
    #[comptime] spec: NormWeights,
) {
    let width = comptime![spec.0.width()];
    let quad = thread() % width;
    let number = thread() / width;
    if number < spans {
        let mut gains = zeros();
        let mut biases = zeros();
        for cell in number * span..min((number + 1) * span, count) {
            let term = gradient[cell * width + quad];
            let centred = input[cell * width + quad] - Quad::new(moments[2 * cell]);
            gains += term * centred * Quad::new(moments[2 * cell + 1]);
            biases += term;
        }
        let at = start + 2 * number * width + quad;
        add_to(partials, at, gains, accumulate);
        add_to(partials, at + width, biases, accumulate);
    }
}
