"""The source statistics of a network that was trained with InstanceNorm.

`edcp.measure_source` does this for any model, but with it any edit of the adapter would rerun all training.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn


def source_statistics(model: nn.Module, batches: Iterable[Tensor]) -> dict[str, Tensor]:
    """What BatchNorm would have kept: for each layer, the mean over the batches of its input's mean and variance."""
    seen = defaultdict(list)

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], [0, *range(2, inputs[0].ndim)], correction=0)
        seen[name].append(torch.stack([mean, variance]))

    with ExitStack() as hooks, torch.no_grad():
        for name, layer in model.named_modules():
            if isinstance(layer, nn.InstanceNorm2d | nn.InstanceNorm3d):
                hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for images in batches:
            model(images)
    return {name: torch.stack(each).mean(0).cpu() for name, each in seen.items()}
