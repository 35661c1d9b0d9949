"""Choosing a device, a precision and a layout."""

from contextlib import suppress

import torch

from edcp.errors import InputError

PRECISIONS = ("float32", "bfloat16")


def choose_device(name: str | torch.device | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}: use cpu, cuda or cuda:N") from error
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name!r} is not there: PyTorch sees {torch.cuda.device_count()} GPUs")
    return device


def choose_precision(name: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where the hardware has it: emulated, it is many times slower than float32."""
    if name in PRECISIONS:
        return name
    if name != "auto":
        raise InputError(f"unknown precision {name!r}: use auto, {' or '.join(PRECISIONS)}")
    native = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    with suppress(AttributeError):  # a private call
        native |= device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.to(memory_format=layouts.get(tensor.ndim, torch.contiguous_format))
