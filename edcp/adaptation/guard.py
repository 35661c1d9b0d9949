"""Keeping NaN out of what a method has learned, at the price of one wait for a GPU."""

import torch
from torch import Tensor

from edcp.adaptation.method import Method, State, Step
from edcp.errors import InputError


def checked(method: Method, before: State, passing: State, step: Step, images: Tensor) -> tuple[Tensor, State, bool]:
    """The logits, the state to keep, and whether it was trained. A step that is not finite throughout is dropped."""
    state = {name: value for name, value in step.state.items() if name not in passing}
    changed = [value for name, value in state.items() if value is not before.get(name)]
    trained = step.trained if isinstance(step.trained, Tensor) else images.new_full((), step.trained)
    totals = [images, step.logits, trained, *(value for value in changed if value.device == images.device)]
    vectors = [tensor.sum(dtype=torch.float32)[None] for tensor in totals]
    fetched = torch.cat(vectors if step.signature is None else [*vectors, step.signature]).cpu()
    images_finite, logits_finite, *rest_finite = fetched.isfinite().tolist()
    if not images_finite:
        raise InputError("the image holds NaN or infinite values")
    if not logits_finite:
        logits = method.network(images)
        if not logits.isfinite().all():
            raise InputError("the model gives NaN or infinite logits for this image")
        return logits, before, False
    if not all(rest_finite):
        return step.logits, before, False
    if step.signature is not None:
        state = method.observe(state, fetched[len(totals) :])
    return step.logits, state, bool(fetched[2])
