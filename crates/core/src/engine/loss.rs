//! The loss on the CPU. Its plain twin is in Burn's tensors, in `on_burn`.
//!
//! Every engine adds the same margins to the logits before the cross-entropy: `dataset/labels.rs`
//! defines them, and the targets that go with them.

use crate::{
    dataset::{Labels, head_start},
    game::ACTIONS,
    network::{Blueprint, Head, Loss},
    simd::{exp, ln, natively},
};

/// Returns `share` times the sum of the samples' losses, and replaces `outputs` with its gradient.
pub(super) fn differentiate(
    Targets { head, width, margin }: Targets,
    outputs: &mut [f32],
    targets: &[f32],
    share: f32,
) -> f64 {
    let mut sum = 0.0;
    natively(
        #[inline(always)]
        || {
            for (outputs, targets) in outputs.chunks_mut(width).zip(targets.chunks(width)) {
                sum += f64::from(match head.loss() {
                    Loss::Huber => huber(&mut outputs[0], targets[0], share),
                    Loss::CrossEntropy => cross_entropy(outputs, targets, margin, share),
                });
            }
        },
    );
    f64::from(share) * sum
}

fn huber(output: &mut f32, target: f32, share: f32) -> f32 {
    let error = *output - target;
    let clamped = error.clamp(-1.0, 1.0);
    *output = clamped * share;
    (error - 0.5 * clamped) * clamped
}

/// Slots that go through [`cross_entropy`] side by side.
const LANES: usize = 8;
/// The most slots in a sample: a policy's, with hold.
const SLOTS: usize = 2 * ACTIONS;

/// Over the slots whose targets are not masked. Its loops have no branches, so that they use vectors.
#[inline(always)]
fn cross_entropy(outputs: &mut [f32], given: &[f32], margin: f32, share: f32) -> f32 {
    let (mut logits, mut targets) = ([0.0; SLOTS], [MASKED; SLOTS]);
    logits[..given.len()].copy_from_slice(outputs);
    targets[..given.len()].copy_from_slice(given);
    let used = given.len().next_multiple_of(LANES);
    let (logits, targets) = (&mut logits[..used], &targets[..used]);
    for (logit, &target) in logits.iter_mut().zip(targets) {
        *logit = if target < 0.0 { -1e30 } else { *logit + head_start(margin, target) };
    }
    let highest = fold(logits, f32::MIN, |a, b| if a > b { a } else { b });
    let (mut losses, mut taught) = ([0.0; SLOTS], [0.0; SLOTS]);
    for (((logit, &target), loss), taught) in
        logits.iter_mut().zip(targets).zip(&mut losses).zip(&mut taught)
    {
        // Weights and targets too small to matter would become subnormal numbers, which are slow.
        let below = *logit - highest;
        *taught = if target > 1e-20 { target } else { 0.0 };
        *logit = if (below < -30.0) | (target < 0.0) { 0.0 } else { exp(below) };
        *loss = -*taught * below;
    }
    let sum = |values: &[f32]| fold(&values[..used], 0.0, |a, b| a + b);
    let (total, all_taught) = (sum(logits), sum(&taught));
    let total = if total == 0.0 { 1.0 } else { total };
    for ((output, weight), taught) in outputs.iter_mut().zip(&*logits).zip(&taught) {
        *output = (weight * (all_taught / total) - taught) * share;
    }
    sum(&losses) + all_taught * ln(total)
}

#[inline(always)]
fn fold(values: &[f32], first: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [first; LANES];
    for values in values.as_chunks::<LANES>().0 {
        lanes = std::array::from_fn(|lane| join(lanes[lane], values[lane]));
    }
    lanes.into_iter().fold(first, join)
}

/// The target of a placement that loses or does not exist. It is left out of the softmax.
pub(crate) const MASKED: f32 = -1.0;

/// What a network's targets mean, and how many each sample has.
#[derive(Clone, Copy)]
pub(crate) struct Targets {
    pub head: Head,
    pub width: usize,
    /// See [`Labels::margin`].
    pub margin: f32,
}

impl Targets {
    pub fn of(blueprint: &Blueprint, labels: Labels) -> Self {
        Self { head: blueprint.head, width: blueprint.slots(), margin: labels.margin() }
    }
}
