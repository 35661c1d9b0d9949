"""From a model and a method's name to an adapter."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import nn

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.catalogue import DEFAULT_METHOD, method_class
from edcp.adaptation.method import Method
from edcp.adaptation.network import Network, ordinary_tensors
from edcp.adaptation.options import is_ordinary
from edcp.hardware import choose_device, choose_precision
from edcp.networks.copying import fingerprint, unwrapped
from edcp.networks.described import carried_task
from edcp.networks.returns import reading_of
from edcp.quality.assessor import Assessor
from edcp.quality.profile import carried_profile


def adapt(
    model: nn.Module,
    method: str | type[Method] = DEFAULT_METHOD,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    activation: str | None = None,
    output: int | str | None = None,
    returns: Literal["logits", "probabilities"] | None = None,
    mirror: Sequence[int] | None = None,
    **options: Any,
) -> Adapter:
    """Wrap a copy of `model`, any 2D or 3D segmentation network, so that each call adapts and predicts.

    The model's task, if it was saved with one, gives `activation`, `output`, `returns` and `mirror`.

    Args:
        model: It is never changed.
        method: A built-in or installed method's name, a subclass of `Method`, or such a class as `module:Class`.
        seed: Of all that the method draws.
        device: By default CUDA where present.
        precision: `float32`, `bfloat16`, or `auto` for bfloat16 where it is native. A method that has `adapt` always
            runs in float32.
        activation: `sigmoid` or `softmax`. ResUNet34 and any single output are sigmoid; others default to softmax.
        output: The key or place of the masks among several outputs.
        returns: What that output holds.
        mirror: The axes, from 0, that a method may mirror. By default all.
        **options: The method's own.

    Raises:
        InputError: If an argument is wrong, or the model lacks what the method needs.
    """
    chosen, inner = choose_device(device), unwrapped(model)
    task = carried_task(model, inner)
    reading = reading_of(inner, task, activation, output, returns)
    axes = getattr(task, "mirror", None) if mirror is None else tuple(mirror)
    precision = choose_precision(precision, chosen)
    with ordinary_tensors(chosen):
        network = Network(inner, chosen, "float32" if is_ordinary(method_class(method)) else precision, reading, axes)
    assessor = Assessor(list(task.regions) if task else [], carried_profile(inner))
    return Adapter(network, fingerprint(inner), method, options, seed, assessor)
