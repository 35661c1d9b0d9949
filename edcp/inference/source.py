"""Measuring the source data's statistics, for a network that keeps none of its own."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from edcp.adaptation.guard import require_images
from edcp.adaptation.needs import LAYERS, require
from edcp.adaptation.network import Network, ordinary_tensors
from edcp.adaptation.parts import a_few
from edcp.errors import InputError
from edcp.hardware import choose_device
from edcp.inference.windows import windows_of
from edcp.networks.copying import unwrapped
from edcp.networks.described import carried_task
from edcp.networks.returns import reading_of


def measure_source(model: nn.Module, cases: Iterable[Tensor], device: str | torch.device | None = None) -> None:
    """Give `model` the attribute `source_statistics`, which `save_model` keeps. One with BatchNorm needs none.

    Each case is (N, C, *size), preprocessed as for training. As BatchNorm would, each layer gets the mean over the
    cases of its input's mean and variance.
    """
    chosen, inner = choose_device(device), unwrapped(model)
    task = carried_task(model, inner)
    with ordinary_tensors(chosen):
        network = Network(inner, chosen, None, reading_of(inner, task))
        require("measuring source statistics", [LAYERS], network)
        if network.has_batch_norm:
            return
        surveys: list[list[Tensor]] = []
        for case in cases:
            require_images(case, ())
            sample = a_few(windows_of(case, task.windows if task else None)).to(chosen)
            if not surveys:
                network.explore(sample[:1])
                require("measuring source statistics", [LAYERS], network)
            surveys.append([torch.stack(moments).cpu() for moments in network.survey(sample)])
    if not surveys:
        raise InputError("there is no case to measure source statistics from")
    layers = zip(network.layers, zip(*surveys, strict=True), strict=True)
    measured = {layer.name: torch.stack(each).mean(0) for layer, each in layers}
    if not all(value.isfinite().all() for value in measured.values()):
        raise InputError("the source statistics are not finite: a case holds NaN or infinite values")
    model.source_statistics = inner.source_statistics = measured  # type: ignore[assignment]
