"""Finding out about a model that is not ours."""

import zlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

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
