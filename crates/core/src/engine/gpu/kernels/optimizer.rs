//! The optimiser's step, which also adds up the partial sums of each gradient.
//!
//! A replayed step cannot be given new arguments, so it finds them in the *schedule*: two counters
//! and a flag, each step's words, and then each step's picks of rows, or its [`round`](super::round).

use super::*;
use crate::engine::optimizer::{BETA1, BETA2, EPSILON};

/// The counters. A step's first kernel copies one to the other, and its last kernel counts on, so
/// that no kernel reads the word that it writes.
pub const NEXT_STEP: usize = 0;
pub const THIS_STEP: usize = 1;
/// Not 0 if the running step must leave the parameters and moments alone.
pub const SKIP: usize = 2;
/// Where the steps' words begin.
pub const STEPS: usize = 3;

// A step's words. The four constants of its update come first.
/// The place of its losses.
pub const LOSSES: usize = 4;
/// The longest that its gradient may be, if it is clipped.
pub const CLIP_NORM: usize = 5;
/// How far the average of the parameters follows them, if there is one.
pub const AVERAGING_SHARE: usize = 6;
/// The first two constants again, for the layers after the first.
pub const LATER: usize = 7;
pub const STEP_WORDS: usize = 9;

/// The step that is starting, counted from the schedule's first.
#[cube]
pub fn begin_step(schedule: &mut [u32]) -> usize {
    let step = schedule[NEXT_STEP];
    if CUBE_POS == 0 && UNIT_POS == 0 {
        schedule[THIS_STEP] = step;
    }
    step as usize
}

/// Where the step that is running puts its losses.
#[cube]
pub fn first_loss(schedule: &[u32]) -> usize {
    schedule[schedule[THIS_STEP] as usize * STEP_WORDS + STEPS + LOSSES] as usize
}

/// A thread for each quad of parameters. `layers` has three words for each layer, and for one past
/// the last: its first quad, its first partial sum, and its number of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Descend {
    pub adam: bool,
    /// Whether [`Measure`] has run, and `squares` holds the sums that it gave.
    pub clips: bool,
    /// Whether it also keeps a moving average of the parameters.
    pub averages: bool,
}

/// Adds each quad's partial sums into the first of them, and gives each workgroup's sum of squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Measure;

impl Measure {
    /// So few that a workgroup of [`Descend`] adds up their sums with a thread for each.
    pub fn groups(quads: usize) -> usize {
        quads.div_ceil(WIDE_GROUP).min(WIDE_GROUP)
    }
}

kernel!(Descend => descend(
    layers: u32, partials: Quad, squares: f32;
    schedule: u32, parameters: Quad, first: Quad, second: Quad, average: Quad;
    quads, sums
), |_| WIDE);
kernel!(Measure => measure(layers: u32; partials: Quad, squares: f32; quads, turns), |_| WIDE);

/// The partial sums of one quad's gradient.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Spans {
    start: usize,
    pitch: usize,
    count: usize,
}

/// Words for each layer in the table of layers. The first of them is the layer's first quad.
const LAYER_WORDS: usize = 3;

#[cube]
fn spans_of(layers: &[u32], index: usize) -> Spans {
    let mut layer = 0usize;
    while index >= layers[layer + LAYER_WORDS] as usize {
        layer += LAYER_WORDS;
    }
    Spans {
        start: layers[layer + 1] as usize + index - layers[layer] as usize,
        pitch: (layers[layer + LAYER_WORDS] - layers[layer]) as usize,
        count: layers[layer + 2] as usize,
    }
}

#[cube]
fn add_up(partials: &[Quad], spans: Spans) -> Quad {
    let mut gradient = zeros();
    for span in 0..spans.count {
        gradient += partials[spans.start + span * spans.pitch];
    }
    gradient
}

#[cube]
fn measure(
    layers: &[u32],
    partials: &mut [Quad],
    squares: &mut [f32],
    quads: usize,
    turns: usize,
    #[comptime] _spec: Measure,
) {
    let mut square = 0.0f32;
    let first = CUBE_POS * WIDE_GROUP + UNIT_POS as usize;
    let stride = CUBE_COUNT_X as usize * WIDE_GROUP;
    for turn in 0..turns {
        // llvmpipe runs a loop's body once more with no thread on, and crashes in `spans_of` unless
        // a branch keeps it out.
        let index = first + turn * stride;
        if index < quads {
            let spans = spans_of(layers, index);
            let gradient = add_up(&*partials, spans);
            partials[spans.start] = gradient;
            square += sum_of(gradient * gradient);
        }
    }
    let sum = group_sum(square);
    if UNIT_POS == 0 {
        squares[CUBE_POS] = sum;
    }
}

#[cube]
fn descend(
    layers: &[u32],
    partials: &[Quad],
    squares: &[f32],
    schedule: &mut [u32],
    parameters: &mut [Quad],
    first: &mut [Quad],
    second: &mut [Quad],
    average: &mut [Quad],
    quads: usize,
    sums: usize,
    #[comptime] spec: Descend,
) {
    let mut length = 0.0f32;
    if spec.clips {
        let mut own = 0.0f32;
        if (UNIT_POS as usize) < sums {
            own = squares[UNIT_POS as usize];
        }
        length = group_sum(own).sqrt();
    }
    let index = CUBE_POS * WIDE_GROUP + UNIT_POS as usize;
    let step = schedule[THIS_STEP];
    if index == 0 {
        schedule[NEXT_STEP] = step + 1;
    }
    if index < quads && schedule[SKIP] == 0 {
        let own = step as usize * STEP_WORDS + STEPS;
        let spans = spans_of(layers, index);
        let mut gradient = zeros();
        if spec.clips {
            let limit = f32::reinterpret(schedule[own + CLIP_NORM]);
            gradient += partials[spans.start] * Quad::new(limit / max(limit, length));
        } else {
            gradient += add_up(partials, spans);
        }

        let mut pair = own;
        let second_layer = layers[LAYER_WORDS] as usize;
        if index >= second_layer {
            pair += LATER;
        }
        let rate = Quad::new(f32::reinterpret(schedule[pair]));
        let keep = Quad::new(f32::reinterpret(schedule[pair + 1]));
        let first_factor = Quad::new(f32::reinterpret(schedule[own + 2]));
        let mut direction = zeros();
        if spec.adam {
            let second_scale = Quad::new(f32::reinterpret(schedule[own + 3]));
            let mean =
                first[index] * Quad::new(BETA1) + gradient * Quad::new(comptime![1.0 - BETA1]);
            let square = second[index] * Quad::new(BETA2)
                + gradient * gradient * Quad::new(comptime![1.0 - BETA2]);
            first[index] = mean;
            second[index] = square;
            direction +=
                mean * first_factor / ((square * second_scale).sqrt() + Quad::new(EPSILON));
        } else {
            direction += first[index] * first_factor + gradient;
            first[index] = direction;
        }
        let latest = parameters[index] * keep - direction * rate;
        parameters[index] = latest;
        if spec.averages {
            let earlier = average[index];
            let share = Quad::new(f32::reinterpret(schedule[own + AVERAGING_SHARE]));
            average[index] = earlier + share * (latest - earlier);
        }
    }
}
