"""Keeping bad input away from a method, and NaN out of what it has learned, at the price of one wait for a GPU."""

import warnings

import torch
from torch import Tensor

from edcp.adaptation.method import Lesson
from edcp.adaptation.network import Network
from edcp.errors import InputError

DROPPED = "step_dropped"


class DroppedStep(RuntimeWarning):
    """A method that only ever takes bad steps would otherwise pass for one that changes nothing."""


def require_images(images: object, kind: tuple[int, ...]) -> None:
    """`kind` is the number of channels and of axes, once an image has shown them."""
    if not isinstance(images, Tensor) or not images.is_floating_point():
        found = images.dtype if isinstance(images, Tensor) else type(images).__name__
        raise InputError(f"images must be a floating-point tensor, scaled as the model expects, not {found}")
    if images.ndim not in (4, 5) or not images.numel():
        raise InputError(f"images must be (N, C, H, W) or (N, C, D, H, W), not {tuple(images.shape)}")
    if kind and kind != (images.shape[1], images.ndim - 2):
        raise InputError(f"the model takes {kind[0]} channels and {kind[1]} axes, not {tuple(images.shape)}")


def checked(network: Network, before: Lesson, lesson: Lesson, images: Tensor) -> Lesson:
    """The lesson if it is finite throughout. Otherwise nothing is learned, and bad logits become the model's own."""
    known = {id(value) for value in (*before.state.values(), *before.found.values())}
    changed = [value for value in (*lesson.state.values(), *lesson.found.values()) if id(value) not in known]
    trained = lesson.trained if isinstance(lesson.trained, Tensor) else images.new_full((), lesson.trained)
    logits = trained if lesson.logits is None else lesson.logits
    tensors = [images, logits, trained, *(value for value in changed if value.device == images.device)]
    totals = torch.stack([tensor.sum(dtype=torch.float32) for tensor in tensors]).cpu()
    images_finite, logits_finite, *rest_finite = totals.isfinite().tolist()
    if not images_finite:
        raise InputError("the image holds NaN or infinite values")
    if logits_finite and all(rest_finite):
        return lesson._replace(trained=bool(totals[2]))
    if not logits_finite and not (logits := network(images)).isfinite().all():
        raise InputError("the model gives NaN or infinite logits for this image")
    warnings.warn("the method gave NaN or infinite values for a case, so they were dropped", DroppedStep, stacklevel=1)
    return Lesson(before.state, before.found, None if lesson.logits is None else logits, notes={DROPPED: True})
