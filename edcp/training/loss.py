"""The training loss."""

import torch
from torch import Tensor

from edcp.networks.outputs import cross_entropy, probabilities
from edcp.tasks import Task


def targets(labels: Tensor, task: Task) -> Tensor:
    """Labels (N, *size) as one float mask for each of the network's outputs."""
    regions = [torch.stack([labels == label for label in members]).any(0) for members in task.regions.values()]
    if task.activation == "softmax":
        regions.insert(0, ~torch.stack(regions).any(0))
    return torch.stack(regions, 1).float()


def segmentation_loss(logits: Tensor, target: Tensor, activation: str) -> Tensor:
    """Cross-entropy plus soft Dice loss. Dice is over the whole batch, since many slices hold no region at all."""
    predicted, axes = probabilities(logits, activation), (0, *range(2, logits.ndim))
    dice = (2 * (predicted * target).sum(axes) + 1) / (predicted.sum(axes) + target.sum(axes) + 1)
    return cross_entropy(logits, target, activation).mean() + 1 - dice[int(activation == "softmax") :].mean()
