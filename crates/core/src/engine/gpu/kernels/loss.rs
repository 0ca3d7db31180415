//! The loss with its gradient, and validation's figures. Each has a thread for each sample.

use super::{optimizer::first_loss, *};
use crate::{engine::loss::targets_per_sample, network::Head};

/// Where a sample's outputs lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outputs {
    slots: usize,
    /// Floats from one to the next. An output that has a row to itself is padded to a quad.
    pitch: usize,
}

impl Outputs {
    pub fn of(head: Head) -> Self {
        Self { slots: targets_per_sample(head), pitch: if head == Head::Policy { 1 } else { 4 } }
    }
}

/// Huber's loss for one output, and otherwise the cross-entropy over the slots that are not masked.
/// Each workgroup's sum goes to a place of its own in this step's row of `losses`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loss(pub Outputs);

impl Loss {
    fn group_size(self) -> usize {
        GROUP
    }
}

/// Gives each sample's cross-entropy, and how many placements rank above the first that agrees with
/// the teacher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Agree(pub Outputs);

impl Agree {
    fn group_size(self) -> usize {
        GROUP
    }
}

kernel!(Loss => loss(
    outputs: f32, targets: f32, schedule: u32; gradients: f32, losses: f32;
    count, batch, first_group
));
kernel!(Agree => agree(outputs: f32, targets: f32; figures: f32; count, first));

/// The logarithm of the sum of the exponentials of the outputs whose targets are not masked.
#[cube]
fn log_total(
    outputs: &[f32],
    start: usize,
    targets: &[f32],
    own: usize,
    #[comptime] layout: Outputs,
) -> f32 {
    let mut highest = NO_SCORE.runtime();
    for slot in 0..layout.slots {
        if targets[own + slot] >= 0.0 {
            highest = max(highest, outputs[start + slot * layout.pitch]);
        }
    }
    let mut total = 0.0f32;
    for slot in 0..layout.slots {
        if targets[own + slot] >= 0.0 {
            total += (outputs[start + slot * layout.pitch] - highest).exp();
        }
    }
    highest + total.ln()
}

#[cube]
#[allow(clippy::too_many_arguments)]
fn loss(
    outputs: &[f32],
    targets: &[f32],
    schedule: &[u32],
    gradients: &mut [f32],
    losses: &mut [f32],
    count: usize,
    batch: usize,
    first_group: usize,
    #[comptime] spec: Loss,
) {
    let layout = comptime![spec.0];
    let sample = thread();
    let share = 1.0 / batch as f32;
    let mut sum = 0.0f32;
    if sample < count {
        let own = sample * layout.slots;
        let start = own * layout.pitch;
        for i in 0..comptime![layout.slots * layout.pitch] {
            gradients[start + i] = 0.0f32;
        }
        if comptime![layout.slots == 1] {
            let error = outputs[start] - targets[own];
            let clamped = clamp(error, -1.0f32, 1.0f32);
            sum = (error - 0.5 * clamped) * clamped;
            gradients[start] = clamped * share;
        } else {
            let normaliser = log_total(outputs, start, targets, own, layout);
            let mut taught = 0.0f32;
            for slot in 0..layout.slots {
                taught += max(targets[own + slot], 0.0f32);
            }
            for slot in 0..layout.slots {
                let target = targets[own + slot];
                if target >= 0.0 {
                    let at = start + slot * layout.pitch;
                    let log_share = outputs[at] - normaliser;
                    sum -= target * log_share;
                    gradients[at] = (taught * log_share.exp() - target) * share;
                }
            }
        }
    }
    let total = sum_over_group(sum);
    if UNIT_POS == 0 {
        losses[first_loss(schedule) + first_group + CUBE_POS] = total * share;
    }
}

#[cube]
fn agree(
    outputs: &[f32],
    targets: &[f32],
    figures: &mut [f32],
    count: usize,
    first: usize,
    #[comptime] spec: Agree,
) {
    let layout = comptime![spec.0];
    let sample = thread();
    if sample < count {
        let own = 2 * sample * layout.slots;
        let start = sample * comptime![layout.slots * layout.pitch];
        let normaliser = log_total(outputs, start, targets, own, layout);
        let mut sum = 0.0f32;
        let mut best = NO_SCORE.runtime();
        let mut best_slot = layout.slots.runtime();
        for slot in 0..layout.slots {
            let output = outputs[start + slot * layout.pitch];
            if targets[own + slot] >= 0.0 {
                sum += targets[own + slot] * (normaliser - output);
                if targets[own + layout.slots + slot] != 0.0 && output > best {
                    best = output;
                    best_slot = slot;
                }
            }
        }
        let mut above = select(best_slot < layout.slots, 0usize, layout.slots);
        for slot in 0..layout.slots {
            let output = outputs[start + slot * layout.pitch];
            if targets[own + slot] >= 0.0 && (output > best || (output == best && slot < best_slot))
            {
                above += 1;
            }
        }
        figures[2 * (first + sample)] = sum;
        figures[2 * (first + sample) + 1] = above as f32;
    }
}
