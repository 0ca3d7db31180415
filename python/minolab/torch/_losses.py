"""The heads' losses. Each gives every parameter its gradient, and returns the mean loss."""

import torch
from torch import Tensor, nn

# The logit of a placement that is left out of the softmax.
MASKED = -1e30


def _huber(outputs: Tensor, targets: Tensor) -> Tensor:
    loss = nn.functional.huber_loss(outputs, targets)
    torch.autograd.backward(loss)
    return loss.detach()


def _cross_entropy(outputs: Tensor, targets: Tensor) -> Tensor:
    """There is a row of outputs for each sample, or one output for each placement that counts."""
    counted, shares = targets >= 0, targets.clamp_min(0) / len(targets)
    by_sample = outputs.shape == targets.shape
    if by_sample:
        logits = outputs.detach().where(counted, MASKED)
    else:
        logits = torch.full_like(targets, MASKED).masked_scatter(counted, outputs.detach())
    # The gradient is known, and this is quicker than autograd's way to it.
    gradient = logits.softmax(1) * shares.sum(1, keepdim=True) - shares
    torch.autograd.backward(outputs, gradient if by_sample else gradient[counted, None])
    return -(logits.log_softmax(1) * shares).sum()


LOSSES = {"huber": _huber, "cross-entropy": _cross_entropy}
