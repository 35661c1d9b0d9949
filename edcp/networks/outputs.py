"""What logits (N, K, *size) mean, under a sigmoid for each channel or a softmax over them."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

SMALLEST_PROBABILITY = 1e-7


def probabilities(logits: Tensor, activation: str) -> Tensor:
    return logits.softmax(1) if activation == "softmax" else logits.sigmoid()


def cross_entropy(logits: Tensor, target: Tensor, activation: str) -> Tensor:
    """One value for each decision: a pixel under softmax, a pixel's channel under sigmoid."""
    if activation == "softmax":
        return -(target * logits.log_softmax(1)).sum(1, keepdim=True)
    return binary_cross_entropy_with_logits(logits, target, reduction="none")


def entropy(logits: Tensor, activation: str) -> Tensor:
    return cross_entropy(logits, probabilities(logits, activation), activation)


def confidence(logits: Tensor, activation: str) -> Tensor:
    """The probability of each decision's likeliest outcome."""
    return logits.softmax(1).amax(1, keepdim=True) if activation == "softmax" else logits.abs().sigmoid()


def regions(logits: Tensor, activation: str) -> Tensor:
    """A mask for each region. Under softmax the first channel is the background, which is left out."""
    if activation == "sigmoid":
        return logits > 0
    # max is several times faster than argmax over this axis on a CPU.
    winner = logits.max(1, keepdim=True).indices
    return winner == torch.arange(1, logits.shape[1], device=logits.device).view(-1, *[1] * (logits.ndim - 2))


def as_logits(probabilities: Tensor, activation: str) -> Tensor:
    """The reverse of `probabilities`, up to a softmax's constant."""
    if activation == "softmax":
        return probabilities.clamp(min=SMALLEST_PROBABILITY).log()
    return probabilities.logit(SMALLEST_PROBABILITY)
