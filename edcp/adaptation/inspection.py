"""Finding out about a model that is not ours, and taking over its BatchNorm layers."""

import zlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from edcp.adaptation.statistics import Norm, Rule
from edcp.errors import InputError

# Autograd's names for steps that turn logits into probabilities, and for steps that leave probabilities as they are.
SQUASHING = ("Sigmoid", "Softmax", "LogSoftmax")
REARRANGING = ("ToCopy", "Clone", "Slice", "View", "UnsafeView", "Reshape", "Alias", "Permute", "Upsample")


def main_output(output: Any) -> Tensor:
    """`out` of a dict, as torchvision names it, or else the first of several."""
    if isinstance(output, Mapping):
        return main_output(output["out"] if "out" in output else list(output.values()))
    return main_output(output[0]) if isinstance(output, tuple | list) else output


def require_logits(output: Tensor) -> None:
    """Probabilities taken for logits would put every pixel in every region. `output` must have its gradient's graph."""
    step = output.grad_fn
    while step and step.name().startswith(REARRANGING):
        step = step.next_functions[0][0]
    if step and step.name().startswith(SQUASHING):
        raise InputError("the model ends in a sigmoid or softmax; it must return logits, so take that last step off")


def fingerprint(model: nn.Module) -> str:
    """Tells models apart by their weights. CRC-32 takes a tenth of the time of a cryptographic hash."""
    checksum = 0
    for tensor in (*model.parameters(), *model.buffers()):
        checksum = zlib.crc32(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def take_over_batch_norms(model: nn.Module, rule: Rule) -> None:
    """Put a `Norm` that follows `rule` in the place of each BatchNorm layer."""
    stand_ins: dict[nn.Module, Norm] = {}
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if name and isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.running_mean is not None:
            if type(layer).forward not in (nn.BatchNorm2d.forward, nn.SyncBatchNorm.forward):
                raise InputError(
                    f"{name} is a {type(layer).__name__}, whose own forward would be lost in adaptation: "
                    "use a plain BatchNorm, with any activation as a layer after it"
                )
            model.set_submodule(name, stand_ins.setdefault(layer, Norm(layer, rule)))
    if not stand_ins:
        raise InputError(
            "the model has no BatchNorm layer with running statistics, and these are all that adaptation knows of "
            "the source data. InstanceNorm (MONAI's default), GroupNorm and track_running_stats=False keep none."
        )
