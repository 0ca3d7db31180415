//! The loss in Burn's tensors.

use burn::tensor::Tensor;

use super::backend::matrix;
use crate::engine::loss::Targets;

/// The sum of the samples' losses: Huber's for a quantity, and otherwise masked cross-entropy with
/// the margin.
pub(super) fn loss(
    Targets { head, width, margin }: Targets,
    outputs: Tensor<2>,
    targets: Vec<f32>,
) -> Tensor<1> {
    let targets = matrix(targets, width, &outputs.device());
    if head.is_quantity() {
        // With the clamped error held constant, this has Huber's value and gradient.
        let error = outputs - targets;
        let clamped = error.clone().detach().clamp(-1.0, 1.0);
        return ((error - clamped.clone().mul_scalar(0.5)) * clamped).sum();
    }
    let taught = targets.clone().mask_fill(targets.clone().lower_equal_elem(0.0), 1.0);
    let added = targets.clone().clamp_max(0.0).mul_scalar(1e9) - taught.log().mul_scalar(margin);
    let logits = outputs.reshape(targets.dims()) + added;
    let below = logits.clone() - logits.detach().max_dim(1);
    // Weights and targets too small to matter would underflow, which is slow.
    let targets = targets.clone().mask_fill(targets.lower_equal_elem(1e-20), 0.0);
    let total = below.clone().clamp_min(-30.0).exp().sum_dim(1);
    (total.log() * targets.clone().sum_dim(1)).sum() - (below * targets).sum()
}
