"""Mistakes with which an ordinary method runs, but is not the method that its author meant.

Each check takes a driver with the state that a stream of `images` left, and says what is wrong, or nothing.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from edcp.adaptation.method import Method, State
from edcp.adaptation.network import ordinary_tensors
from edcp.adaptation.ordinary.driver import Driver, optimised
from edcp.adaptation.ordinary.surroundings import seeded

USE_FORWARD = "Define forward(self, images) to predict as the method means to: the default is self.model(images)."


def unused_learning(driver: Driver, state: State, images: Tensor) -> str | None:
    if driver.build.forward is not Method.forward or not driver.learned_values(state):
        return None
    if torch.equal(driver.predict(state, images), driver.predict({"origin": state["origin"]}, images)):
        return f"What it learns never reaches `forward`, which predicts as it did before the first case. {USE_FORWARD}"
    return None


def two_predictions(driver: Driver, state: State, images: Tensor) -> str | None:
    """Logits may be of any step within `adapt`, so the model's calls are watched."""
    if driver.build.forward is not Method.forward:
        return None
    image, before = images[:1], driver.predict(state, images[:1])
    inputs: list[tuple[Tensor, list[bool]]] = []
    outputs: list[Tensor] = []

    def entering(model: nn.Module, given: tuple[Tensor, ...]) -> None:
        if model is method.model and given:
            inputs.append((given[0].detach().clone(), _modes(model)))

    def leaving(model: nn.Module, given: tuple[Tensor, ...], output: Tensor) -> None:
        if model is method.model and given:
            outputs.append(output)

    with _by_hand(driver, state) as method:
        with (
            method.model.register_forward_pre_hook(entering, prepend=True),
            method.model.register_forward_hook(leaving),
        ):
            logits = method.adapt(image.clone())
        calls = zip(inputs, outputs, strict=False)
        plain = [output for (given, modes), output in calls if given.equal(image) and modes == _modes(method.model)]
        candidates = [each for each in (before, *plain, method.model(image)) if isinstance(each, Tensor)]
    if logits is None or any(torch.allclose(logits, each, 1e-5, 1e-6) for each in candidates):
        return None
    return (
        "`adapt` returns logits that `forward` would not give, so volumes, windows and mirrors would be predicted in "
        f"another way than pictures. {USE_FORWARD}"
    )


def stale_gradients(driver: Driver, state: State, images: Tensor) -> str | None:
    """A method may gather gradients over several cases, so only a weight that is never cleared counts."""
    was_clear: dict[int, bool] = {}
    additions: dict[int, list[bool]] = {}

    def arriving(weight: Tensor, _: Tensor) -> None:
        was_clear[id(weight)] = weight.grad is None or not weight.grad.any()

    def added(weight: Tensor) -> None:
        additions.setdefault(id(weight), []).append(was_clear[id(weight)])

    with _by_hand(driver, state) as method, ExitStack() as hooks:
        for weight in (each for each in optimised(driver.keeper) if each.requires_grad):
            hooks.enter_context(weight.register_hook(partial(arriving, weight)))
            hooks.enter_context(weight.register_post_accumulate_grad_hook(added))
        for image in images.split(1):
            method.adapt(image.clone())
    if not all(map(any, additions.values())):
        return "Its gradients add up over the whole stream. Call zero_grad() on each optimiser."
    return None


def first_slip(driver: Driver, state: State, images: Tensor) -> str | None:
    with ordinary_tensors(driver.network.device):
        found = (check(driver, state, images) for check in (unused_learning, two_predictions, stale_gradients))
        return next(filter(None, found), None)


@contextmanager
def _by_hand(driver: Driver, state: State) -> Iterator[Method]:
    """A state cannot hold the hooks that watch, so these steps are in none."""
    device = driver.network.device
    with driver.adapting(state) as method, seeded(0, device), torch.enable_grad():
        yield method


def _modes(model: nn.Module) -> list[bool]:
    return [layer.training for layer in model.modules()]
