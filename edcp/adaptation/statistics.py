"""Rules for normalising a layer's input, and the layer loss. Statistics are always float32."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import batch_norm

from edcp.adaptation.layers import Layer, Moments, Rule, Use


class _Moments(torch.autograd.Function):
    """Each direction is one fused kernel, where `var_mean` would copy the activation to float32 and keep it."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Moments:
        # A CPU gives bfloat16 results for a bfloat16 input unless it is handed float32 running statistics.
        unused = x.new_zeros(2, x.shape[1], dtype=torch.float32) if x.is_cpu else (None, None)
        mean, variance = torch.batch_norm_update_stats(x, unused[0], unused[1], 0.0)
        context.save_for_backward(x, mean)
        return mean, variance

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        x, mean = context.saved_tensors
        of_mean, of_variance = (gradient * (x.shape[1] / x.numel()) for gradient in gradients)
        return batch_norm(x, mean, torch.ones_like(mean), 2 * of_variance, of_mean, eps=1e-12)


def moments(x: Tensor) -> Moments:
    if torch.compiler.is_exporting() or not hasattr(torch, "batch_norm_update_stats"):
        variance, mean = torch.var_mean(x.float(), [0, *range(2, x.ndim)], correction=0)
        return mean, variance
    return _Moments.apply(x)


def has_spread(x: Tensor) -> bool:
    """After global pooling, as in DeepLab, an image has one value for each channel and so no statistics."""
    return x.shape[2:].numel() > 1


def as_written(layer: Layer, x: Tensor) -> None:
    return None


class Noting:
    """Leaves the layers as they are, and notes in `seen` the statistics of their inputs, with gradients."""

    def __init__(self) -> None:
        self.seen: dict[Layer, Moments] = {}
        self.used: dict[Layer, Moments] = {}

    def __call__(self, layer: Layer, x: Tensor) -> Use | None:
        self.seen[layer] = layer.source if layer.is_batch_norm and not has_spread(x) else moments(x)
        return None

    @property
    def statistics(self) -> dict[str, Tensor]:
        """What the layers were normalised with, if that was changed, as an entry for `fixed`."""
        return {"statistics": side_by_side(list(self.used.values()))} if self.used else {}

    def shift(self) -> Tensor:
        """The mean shift score of the layers that were seen."""
        return torch.stack([shift_score(layer, own) for layer, own in self.seen.items()]).mean()

    def layer_loss(self) -> Tensor:
        """The mean over layers and channels of |mean - source's mean| + |deviation - source's deviation|."""
        # The floor keeps the root's gradient finite on a constant channel.
        gaps = [
            (mean - layer.source[0]).abs() + (variance.clamp(min=1e-12).sqrt() - layer.source[1].sqrt()).abs()
            for layer, (mean, variance) in self.seen.items()
        ]
        return torch.stack([gap.mean() for gap in gaps]).mean()


class Mixed(Noting):
    """A share of the input's statistics, detached; the rest are the source's."""

    def __init__(self, share: float | Tensor) -> None:
        super().__init__()
        self.share = share

    def __call__(self, layer: Layer, x: Tensor) -> Use:
        super().__call__(layer, x)
        mean, variance = (
            old.lerp(new.detach(), self.share) for old, new in zip(layer.source, self.seen[layer], strict=True)
        )
        self.used[layer] = mean, variance
        return Use(mean, variance)


class Own(Noting):
    """BatchNorm layers take the input's statistics, with gradients through them, as in training. Others do anyway."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[Layer, int] = {}

    def __call__(self, layer: Layer, x: Tensor) -> Use | None:
        if not layer.is_batch_norm:
            return None
        if not has_spread(x):
            self.used[layer] = layer.source
            return None
        mean, variance = self.used[layer] = torch.zeros_like(layer.source[0]), torch.zeros_like(layer.source[1])
        self._counts[layer] = x.numel() // x.shape[1]
        return Use(mean, variance, own=True)

    @property
    def statistics(self) -> dict[str, Tensor]:
        """The kernel normalises with the plain variance, but writes down the unbiased one."""
        plain = [
            (mean, variance * (1 - 1 / self._counts.get(layer, math.inf)))
            for layer, (mean, variance) in self.used.items()
        ]
        return {"statistics": side_by_side(plain)} if plain else {}


def side_by_side(layers: list[Moments]) -> Tensor:
    """The first layers' means above their variances, in one tensor."""
    return torch.stack([torch.cat(values) for values in zip(*layers, strict=True)])


def fixed(found: dict[str, Tensor]) -> Rule:
    """The statistics that were noted in `found`, if any were."""
    if "statistics" not in found:
        return as_written
    return lambda layer, _: Use(found["statistics"][0, layer.columns], found["statistics"][1, layer.columns])


def warm_up(layers: list[Layer], images_seen: Tensor) -> Noting:
    """VPTTA's falling share of a case's own statistics, for BatchNorm; the first case counts as 1."""
    return Mixed(1 / (1 + images_seen.sqrt() / 5)) if layers[0].is_batch_norm else Noting()


def shift_score(layer: Layer, own: Moments) -> Tensor:
    """How far the channels' means (in source deviations) and log deviations are from the source's, on average."""
    mean, variance = layer.source
    moved = (own[0] - mean) / (variance + layer.eps).sqrt()
    spread = ((own[1] + layer.eps) / (variance + layer.eps)).log() / 2
    return (moved.abs() + spread.abs()).mean() / 2
