"""Ways to normalise a BatchNorm layer's input, and the layer loss. Statistics are always float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

Moments = tuple[Tensor, Tensor]
"""The mean and the variance of each channel."""


class Norm(nn.Module):
    """Stands in for a BatchNorm layer, and leaves to `rule` how its input is normalised."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, source: nn.modules.batchnorm._BatchNorm, rule: "Rule") -> None:
        super().__init__()
        assert source.running_mean is not None and source.running_var is not None
        self.register_buffer("running_mean", source.running_mean)
        self.register_buffer("running_var", source.running_var)
        self.weight = source.weight if source.affine else nn.Parameter(torch.ones_like(source.running_mean))
        self.bias = source.bias if source.affine else nn.Parameter(torch.zeros_like(source.running_mean))
        self.eps = source.eps
        self.rule = rule
        self.depth = -1  # its place in the order in which the layers run
        self.columns = slice(0)  # its channels' place among those of all layers
        self.positions = 0  # the size of its map, to compare with other layers'

    def forward(self, x: Tensor) -> Tensor:
        return self.rule(self, x)

    def normalise(self, x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        return batch_norm(x, mean, variance, self.weight, self.bias, eps=self.eps)

    def blend(self, own: Moments, share: float | Tensor) -> Moments:
        return self.running_mean.lerp(own[0].detach(), share), self.running_var.lerp(own[1].detach(), share)


Rule = Callable[[Norm, Tensor], Tensor]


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
    return _Moments.apply(x)


def has_spread(x: Tensor) -> bool:
    """After global pooling, as in DeepLab, one image has one value for each channel and so no statistics."""
    return x.numel() > x.shape[1] * len(x)


def running(layer: Norm, x: Tensor) -> Tensor:
    return layer.normalise(x, layer.running_mean, layer.running_var)


def own(layer: Norm, x: Tensor) -> Tensor:
    """The input's statistics, with gradients through them, as in training."""
    if not has_spread(x):
        return running(layer, x)
    return batch_norm(x, None, None, layer.weight, layer.bias, training=True, eps=layer.eps)


class Enough(Exception):
    """Ends a pass once the layers of interest have run."""


class Mixed:
    """A share of the input's statistics, detached; the rest are the source's. Notes in `seen` what they were."""

    def __init__(self, share: float | Tensor) -> None:
        self.share = share
        self.seen: dict[Norm, Moments] = {}

    @property
    def keeps_running_statistics(self) -> bool:
        return not isinstance(self.share, Tensor) and self.share == 0

    def __call__(self, layer: Norm, x: Tensor) -> Tensor:
        return layer.normalise(x, *layer.blend(self.note(layer, x), self.share))

    def note(self, layer: Norm, x: Tensor) -> Moments:
        self.seen[layer] = moments(x) if has_spread(x) else (layer.running_mean, layer.running_var)
        return self.seen[layer]

    def until(self, depth: int) -> Rule:
        """The same rule, but ending the pass once it has seen `depth` layers."""

        def rule(layer: Norm, x: Tensor) -> Tensor:
            if len(self.seen.keys() | {layer}) < depth:
                return self(layer, x)
            self.note(layer, x)
            raise Enough

        return rule

    def layer_loss(self) -> Tensor:
        """The mean over layers and channels of |mean - running mean| + |deviation - running deviation|."""
        # The floor keeps the root's gradient finite on a constant channel.
        gaps = [
            ((mean - layer.running_mean).abs() + (variance.clamp(min=1e-12).sqrt() - layer.running_var.sqrt()).abs())
            for layer, (mean, variance) in self.seen.items()
        ]
        return torch.stack([gap.mean() for gap in gaps]).mean()


def side_by_side(layers: list[Moments]) -> Tensor:
    """The first layers' means above their variances, in one tensor."""
    return torch.stack([torch.cat(values) for values in zip(*layers, strict=True)])


def fixed(statistics: Tensor) -> Rule:
    """Statistics that were found before, as `side_by_side` joins them."""
    return lambda layer, x: layer.normalise(x, *statistics[:, layer.columns])


def warm_up_share(images_seen: Tensor) -> Tensor:
    """VPTTA's share of an image's own statistics; the first image counts as 1."""
    return 1 / (1 + images_seen.sqrt() / 5)


def shift_score(layer: Norm, own: Moments) -> Tensor:
    """How far the channels' means (in source deviations) and log deviations are from the source's, on average."""
    moved = (own[0] - layer.running_mean) / (layer.running_var + layer.eps).sqrt()
    spread = ((own[1] + layer.eps) / (layer.running_var + layer.eps)).log() / 2
    return (moved.abs() + spread.abs()).mean() / 2
