"""Teaching a network's scales and shifts to give a case's mask for harder views of that case."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from edcp.adaptation.method import State, variable
from edcp.adaptation.parts import at_once
from edcp.adaptation.statistics import as_written
from edcp.methods.parts.adam import adam
from edcp.methods.parts.tones import with_gamma
from edcp.methods.parts.trainable import Trainable
from edcp.methods.parts.warps import warped
from edcp.networks.outputs import probabilities

BATCH = 4
LOG_ZOOM, TURN, MOVE, LOG_GAMMA, SHADING = 0.28, 0.3, 0.2, 0.6, 0.25


def taught(
    model: Trainable, state: State, sample: Tensor, masks: Tensor, levels: Tensor, random: torch.Generator, rate: float
) -> State:
    """The state after one step of Adam on the Dice loss."""
    chosen = torch.randperm(len(sample), generator=random)[: min(BATCH, at_once(sample))]
    zoom, turn, gamma, *move = (2 * torch.rand(5, len(chosen), generator=random) - 1).to(sample.device)
    motion = (LOG_ZOOM * zoom).exp(), TURN * turn, MOVE * torch.stack(move, 1)
    images, target = warped(sample[chosen], *motion), warped(masks[chosen], *motion)
    images = _shaded(with_gamma(images, levels, (LOG_GAMMA * gamma).exp().view(-1, *[1] * (images.ndim - 1))), random)
    learned, axes = variable(state["learned"]), (0, *range(2, images.ndim))
    found = probabilities(model(learned, images, as_written), model.network.activation)[:, -masks.shape[1] :]
    dice = (2 * (found * target).sum(axes) + 1) / ((found + target).sum(axes) + 1)
    return adam(state, model.network.gradient(-dice.mean(), learned), rate)


def _shaded(images: Tensor, random: torch.Generator) -> Tensor:
    """Under a smooth field of gains, as from uneven light or an MR coil."""
    knots = (SHADING * torch.randn(len(images), 1, *[3] * (images.ndim - 2), generator=random)).exp().to(images.device)
    gains = interpolate(knots, images.shape[2:], mode="bilinear" if images.ndim == 4 else "trilinear")
    return (images - images.amin()) * gains + images.amin()
