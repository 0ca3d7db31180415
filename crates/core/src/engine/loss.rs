//! The loss on the CPU. Its plain twin is in Burn's tensors, in `on_burn`.
//!
//! Every engine adds the same margins to the logits before the cross-entropy: `dataset/labels.rs`
//! defines them, and the targets that go with them.

use crate::{
    dataset::{Labels, head_start},
    network::{Blueprint, Head, Loss},
};

/// Returns `share` times the sum of the samples' losses, and replaces `outputs` with its gradient.
pub(super) fn differentiate(
    Targets { head, width, margin }: Targets,
    outputs: &mut [f32],
    targets: &[f32],
    share: f32,
) -> f64 {
    let loss = |(outputs, targets): (&mut [f32], &[f32])| match head.loss() {
        Loss::Huber => huber(&mut outputs[0], targets[0], share),
        Loss::CrossEntropy => cross_entropy(outputs, targets, margin, share),
    };
    let samples = outputs.chunks_mut(width).zip(targets.chunks(width));
    f64::from(share) * samples.map(loss).map(f64::from).sum::<f64>()
}

fn huber(output: &mut f32, target: f32, share: f32) -> f32 {
    let error = *output - target;
    let clamped = error.clamp(-1.0, 1.0);
    *output = clamped * share;
    (error - 0.5 * clamped) * clamped
}

/// Over the slots whose targets are not masked.
fn cross_entropy(logits: &mut [f32], targets: &[f32], margin: f32, share: f32) -> f32 {
    logits.iter_mut().zip(targets).for_each(|(logit, &own)| *logit += head_start(margin, own));
    let counted = logits.iter().zip(targets).filter(|&(_, &target)| target >= 0.0);
    let highest = counted.fold(f32::MIN, |highest, (&logit, _)| highest.max(logit));
    let (mut total, mut taught, mut loss) = (0.0, 0.0, 0.0);
    for (logit, &target) in logits.iter_mut().zip(targets) {
        if target < 0.0 {
            *logit = 0.0;
            continue;
        }
        let below = *logit - highest;
        // Weights and targets too small to matter would become subnormal numbers, which are slow.
        *logit = if below < -30.0 { 0.0 } else { below.exp() };
        (total, taught, loss) = (total + *logit, taught + target, loss - target * below);
    }
    let total = if total == 0.0 { 1.0 } else { total };
    let scale = taught / total;
    for (weight, &target) in logits.iter_mut().zip(targets) {
        *weight = (*weight * scale - if target > 1e-20 { target } else { 0.0 }) * share;
    }
    loss + taught * f32::ln(total)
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
