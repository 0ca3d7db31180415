//! The optimiser's step, which also adds up the partial sums of each gradient.
//!
//! A replayed step cannot be given new arguments, so it finds them in the *schedule*: two counters,
//! each step's words, and then each step's picks of rows.

use super::*;
use crate::learn::optimizer::{BETA1, BETA2, EPSILON};

/// The counters. A step's first kernel copies one to the other, and its last kernel counts on, so
/// that no kernel reads the word that it writes.
pub const NEXT_STEP: usize = 0;
pub const THIS_STEP: usize = 1;
/// Where the steps' words begin. A step has the four constants of its update, and then the place of
/// its losses.
pub const STEPS: usize = 2;
pub const STEP_WORDS: usize = 5;

/// Where the step that is running puts its losses.
#[cube]
pub fn first_loss(schedule: &[u32]) -> usize {
    schedule[schedule[THIS_STEP] as usize * STEP_WORDS + STEPS + 4] as usize
}

/// A thread for each quad of parameters. `layers` has three words for each layer, and for one past
/// the last: its first quad, its first partial sum, and its number of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Descend {
    pub adam: bool,
}

impl Descend {
    fn group_size(self) -> usize {
        GROUP
    }
}

kernel!(Descend => descend(
    layers: u32, partials: Quad; schedule: u32, parameters: Quad, first: Quad, second: Quad; quads
));

#[cube]
#[allow(clippy::too_many_arguments)]
fn descend(
    layers: &[u32],
    partials: &[Quad],
    schedule: &mut [u32],
    parameters: &mut [Quad],
    first: &mut [Quad],
    second: &mut [Quad],
    quads: usize,
    #[comptime] spec: Descend,
) {
    let index = thread();
    let step = schedule[THIS_STEP];
    if index == 0 {
        schedule[NEXT_STEP] = step + 1;
    }
    if index < quads {
        let mut layer = 0usize;
        while index >= layers[layer + 3] as usize {
            layer += 3;
        }
        let size = (layers[layer + 3] - layers[layer]) as usize;
        let start = layers[layer + 1] as usize + index - layers[layer] as usize;
        let mut gradient = zeros();
        for span in 0..layers[layer + 2] as usize {
            gradient += partials[start + span * size];
        }

        let own = step as usize * STEP_WORDS + STEPS;
        let rate = Quad::new(f32::reinterpret(schedule[own]));
        let keep = Quad::new(f32::reinterpret(schedule[own + 1]));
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
        parameters[index] = parameters[index] * keep - direction * rate;
    }
}
