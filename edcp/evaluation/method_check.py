"""Trying a method on small networks, to find its mistakes before a benchmark does."""

import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from edcp.adaptation.catalogue import canonical_name
from edcp.adaptation.guard import DroppedStep
from edcp.adaptation.method import Method
from edcp.adaptation.options import method_and_options
from edcp.adaptation.wrapping import adapt
from edcp.errors import InputError
from edcp.evaluation.mistakes import CHECKS, Trial
from edcp.inference.source import measure_source
from edcp.networks.small_unet import LAYERS

SHAPES = {2: (3, 24, 40), 3: (1, 8, 12, 16)}
ACTIVATIONS = {"batch": "sigmoid", "instance": "softmax"}
Setups = dict[str, tuple[nn.Module, Tensor, str | None]]
"""By name: a network, its stream and its activation."""


def check_method(
    method: str | type[Method],
    options: dict[str, Any] | None = None,
    *,
    dims: Sequence[Literal[2, 3]] = (2, 3),
    norms: Sequence[Literal["batch", "instance"]] = ("batch", "instance"),
    cases: int = 6,
    model: nn.Module | None = None,
    images: Tensor | None = None,
) -> None:
    """Try a method on small random networks, on the CPU, for the usual mistakes. It says nothing of Dice.

    It looks for a changed source model, results that a seed does not repeat, a state that does not resume, NaN,
    an optimiser that moves nothing or is never cleared, a missing `forward`, probabilities in place of logits, and
    failures on windows or in `frozen`.

    Args:
        method: As in `adapt`.
        options: The method's own.
        dims: The numbers of axes that the method is meant for.
        norms: The kinds of network that it is meant for. That with BatchNorm has sigmoids, and the other a softmax.
        cases: The stream's length. The state is saved before the last two, so give a memory the cases to fill.
        model: A network to try instead, for a method that needs its architecture.
        images: With `model`, its stream: three or more small images (N, C, *size).

    Raises:
        InputError: With each mistake, the networks that showed it, and how to mend it.
    """
    build, _ = method_and_options(method, options or {})
    found: dict[str, list[str]] = {}
    for name, (network, stream, activation) in (_given(model, images) or _generated(dims, norms, cases)).items():
        adapting = partial(adapt, network, device="cpu", precision="float32", activation=activation)
        trial = Trial(partial(adapting, build, **options or {}), partial(adapting, "source"), stream)
        for mistake in dict.fromkeys(_mistakes(trial)):
            found.setdefault(mistake, []).append(name)
    if found:
        lines = (f"- [{', '.join(networks)}] {mistake}" for mistake, networks in found.items())
        raise InputError("\n".join([f"{canonical_name(build)} has mistakes:", *lines]))


def _given(model: nn.Module | None, images: Tensor | None) -> Setups:
    if model is None and images is None:
        return {}
    if model is None or images is None or len(images) < 3:
        raise InputError("check_method takes a model together with three or more of its images")
    return {type(model).__name__: (model, images, None)}


def _generated(dims: Sequence[int], norms: Sequence[str], cases: int) -> Setups:
    if not dims or not norms or not {*dims} <= SHAPES.keys() or not {*norms} <= ACTIVATIONS.keys() or cases < 3:
        raise InputError("check_method takes dims among 2 and 3, norms among batch and instance, and 3 cases or more")
    return {
        f"{axes}D {norm} norm": (_network(axes, norm), 0.1 + 0.7 * _blobs(cases, axes, seed=1) ** 2, ACTIVATIONS[norm])
        for axes, norm in product(dims, norms)
    }


def _mistakes(trial: Trial) -> Iterator[str]:
    """A method that cannot get through a plain stream is tried no further."""
    for check, doing in CHECKS.items():
        try:
            with warnings.catch_warnings(action="error", category=DroppedStep):
                mistake = check(trial)
        except DroppedStep:
            mistake = (
                f"It gives NaN or infinite values {doing}, and the adapter would drop those steps. Look for the log "
                "or root of 0, a division by 0, or the mean of an empty selection."
            )
        except Exception as error:  # the method's own code may raise anything
            mistake = f"It fails {doing}{_place(error)}: {type(error).__name__}: {error}"
        if mistake:
            yield mistake
            if check is next(iter(CHECKS)):
                return


def _place(error: Exception) -> str:
    """The innermost line that is neither ours nor PyTorch's."""
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    with suppress(StopIteration):
        frame, line = next(each for each in frames if not each[0].f_globals["__name__"].startswith(("edcp.", "torch")))
        return f", at {frame.f_code.co_filename}:{line}"
    return ""


def _network(axes: int, norm: str) -> nn.Module:
    source, layers = _blobs(4, axes, seed=0), LAYERS[axes]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        steps = layers["conv"](SHAPES[axes][0], 8, 3, 1, 1), layers["conv"](8, 8, 3, 2, 1), layers["up"](8, 8, 2, 2)
        head = layers["conv"](8, 3, 1)
    head.get_parameter("weight").data *= 5  # so that some pixels are confident
    model = nn.Sequential(*(nn.Sequential(step, layers[norm](8, affine=True), nn.ReLU()) for step in steps), head)
    torch.optim.swa_utils.update_bn([source], model)
    measure_source(model.eval(), source.split(1), "cpu")
    return model


def _blobs(count: int, axes: int, seed: int) -> Tensor:
    coarse = torch.rand(count, SHAPES[axes][0], *[5] * axes, generator=torch.Generator().manual_seed(seed))
    return interpolate(coarse, SHAPES[axes][1:], mode="bilinear" if axes == 2 else "trilinear")
