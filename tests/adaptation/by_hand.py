"""The paper's formulas in plain torch, as oracles."""

import itertools
import math

import torch
from torch import nn

from tests.adaptation.tiny import batch_norms


def deform_conv(x, offsets, weight, bias):
    """One image: each kernel position's sample is a weighted sum over the corners of its cell."""
    size, dims = x.shape[2:], x.ndim - 2
    pixels = torch.meshgrid([torch.arange(length) for length in size], indexing="ij")
    samples = []
    for shift, step in zip(offsets[0].split(dims), itertools.product((-1, 0, 1), repeat=dims), strict=True):
        at, sample = [pixels[axis] + step[axis] + shift[axis] for axis in range(dims)], 0
        for corner in itertools.product((0, 1), repeat=dims):
            whole = [place.detach().floor().long() + side for place, side in zip(at, corner, strict=True)]
            inside = [index.clamp(0, length - 1) for index, length in zip(whole, size, strict=True)]
            shares = ((1 - (at[axis] - whole[axis]).abs()) * (inside[axis] == whole[axis]) for axis in range(dims))
            sample = sample + x[0, :, *inside] * math.prod(shares)
        samples.append(sample)
    return (torch.einsum("ock,kc...->...o", weight.flatten(2), torch.stack(samples)) + bias).movedim(-1, 0)[None]


class Prompt(nn.Module):
    def __init__(self, channels, dims, decomposed, rate):
        super().__init__()
        conv, outputs = getattr(nn, f"Conv{dims}d"), {2: 18, 3: 81}[dims]
        self.rate, self.conv = rate, conv(channels, channels, 3)
        self.offsets = (
            nn.Sequential(conv(channels, channels, 3, padding=1, groups=channels), conv(channels, outputs, 1))
            if decomposed
            else nn.Sequential(conv(channels, outputs, 3, padding=1))
        )

    def forward(self, x):
        return x + self.rate * deform_conv(x, self.offsets(x), self.conv.weight, self.conv.bias)


def ssim(first, second, span=1.0):
    from monai.metrics.regression import compute_ssim_and_cs

    dims = first.ndim - 2
    return compute_ssim_and_cs(first, second, dims, [11] * dims, [1.5] * dims, span)[0].mean()


def mixed(model, x, share, layers=None):
    """Logits with a detached `share` of the input's statistics in the first `layers`, and their layer loss."""
    gaps = []

    def normalise(layer, inputs, _):
        x = inputs[0].movedim(1, -1)
        variance, mean = torch.var_mean(x.flatten(0, -2), 0, correction=0)
        gaps.append(((mean - layer.running_mean).abs() + (variance.sqrt() - layer.running_var.sqrt()).abs()).mean())
        mean = share * mean.detach() + (1 - share) * layer.running_mean
        variance = share * variance.detach() + (1 - share) * layer.running_var
        return ((x - mean) / (variance + layer.eps).sqrt() * layer.weight + layer.bias).movedim(-1, 1)

    hooks = [layer.register_forward_hook(normalise) for layer in batch_norms(model)[:layers]]
    logits = model(x)
    for hook in hooks:
        hook.remove()
    return logits, sum(gaps) / max(len(gaps), 1)


def warm_up_share(number):
    return 1 / (1 + math.sqrt(number) / 5)


def outcomes(logits, activation):
    """Log probabilities, with each decision's outcomes along the last axis."""
    scores = logits.movedim(1, -1) if activation == "softmax" else torch.stack([logits, 0 * logits], -1)
    return scores.log_softmax(-1)


def entropy(logits, activation):
    logs = outcomes(logits, activation)
    return -(logs.exp() * logs).sum(-1)


def probabilities(logits, activation):
    return logits.softmax(1) if activation == "softmax" else logits.sigmoid()


def soft_loss(logits, target, activation):
    return (nn.CrossEntropyLoss() if activation == "softmax" else nn.BCEWithLogitsLoss())(logits, target)


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
