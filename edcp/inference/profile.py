"""Measuring a profile for a model that edcp did not train."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from edcp.adaptation.wrapping import adapt
from edcp.inference.case import as_trained
from edcp.networks import outputs
from edcp.networks.copying import unwrapped
from edcp.networks.described import carried_task
from edcp.quality.profile import measured_profile


def measure_profile(model: nn.Module, cases: Iterable[Tensor], device: str | torch.device | None = None) -> bool:
    """Give `model` the attribute `source_profile`, by which its masks are judged and which `save_model` keeps.

    Each case is a whole scan of the training site (N, C, *size), preprocessed as for training. The model's own masks
    stand in for labels. Returns whether there were the five cases that it takes.
    """
    adapter, inner = adapt(model, "source", device=device), unwrapped(model)
    task = carried_task(model, inner)

    def masks_of(images: Tensor) -> Tensor:
        logits = as_trained(adapter, images, task) if task else adapter.volume(images)
        return outputs.regions(logits, adapter.activation)

    if profile := measured_profile((images, masks_of(images)) for images in cases):
        vars(inner)["source_profile"] = profile
    return profile is not None
