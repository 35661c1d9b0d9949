"""The usual mistakes of a method. Each check says what is wrong and how to mend it, or nothing."""

import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from safetensors.torch import load, save
from torch import Tensor

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.ordinary.driver import Driver, optimised
from edcp.adaptation.ordinary.fixtures import Fixture, same
from edcp.adaptation.ordinary.slips import first_slip

MEANT_TO_STAY = re.compile("source|anchor|teacher|original|initial|frozen|pretrained|(^|_)(ema|src)($|_)")


class Trial(NamedTuple):
    """`adapter` makes a new one with the method, and `source` one that does not adapt."""

    adapter: Callable[[], Adapter]
    source: Callable[[], Adapter]
    images: Tensor


def in_a_stream(trial: Trial) -> str | None:
    logits = (adapter := trial.adapter())(trial.images)
    if logits.min() >= 0 and logits.max() <= 1:
        return "It returns probabilities. Return logits: the adapter applies the sigmoid or softmax."
    if not torch.equal(adapter.unadapted_regions(trial.images), trial.source().unadapted_regions(trial.images)):
        return "It changes the source model, `self.network.module`, which no reset or state restores. Change a copy."
    if isinstance(driver := adapter._learner.method, Driver):
        return _shared_source(driver) or _idle_optimiser(driver)
    return None


def when_repeated(trial: Trial) -> str | None:
    first, images = trial.adapter(), trial.images
    expected = first(images)
    first.reset()
    if _differ(first(images), expected) or _differ(trial.adapter()(images), expected):
        return (
            "The same seed gives other results after a reset or in a new adapter. Keep what it learns on `self`, not "
            "in the class or a global, and draw from the default generators of torch, NumPy or `random`."
        )
    return None


def when_resumed(trial: Trial) -> str | None:
    first, second = trial.adapter(), trial.adapter()
    first(trial.images[:-2])
    second.load_state_dict(load(save(first.state_dict())))
    if _differ(first(trial.images[-2:]), second(trial.images[-2:])):
        return (
            "Its state does not resume: a saved and loaded adapter goes on differently. Keep what it learns in "
            "attributes of `self`, not in a closure, an iterator or a library's object that has no state_dict."
        )
    return None


def on_blank_images(trial: Trial) -> None:
    image = trial.images[:1]
    trial.adapter()(torch.cat([image, 0 * image, 0 * image + 1, (image - image.mean()) / image.std()]))


def on_windows(trial: Trial) -> str | None:
    adapter, images = trial.adapter(), trial.images[:3]
    adapter.volume(images)
    adapter.learn(images[:2])
    together = adapter.predict(images)
    if _differ(torch.cat([adapter.predict(image) for image in images.split(1)]), together, 1e-3):
        return "A window's prediction depends on the others in its batch. Take a case's statistics as it learns."
    return None


def when_frozen(trial: Trial) -> str | None:
    adapter, image = trial.adapter(), trial.images[2:3]
    adapter(trial.images[:2])
    if _differ(adapter.frozen()(image), adapter.predict(image), 1e-3):
        return "`frozen()` predicts otherwise than the adapter, so something that it learned is not in its state."
    return None


def when_watched(trial: Trial) -> str | None:
    (adapter := trial.adapter())(trial.images)
    method, lesson = adapter._learner.method, adapter._learner.lesson
    return first_slip(method, lesson.state, trial.images) if isinstance(method, Driver) and lesson else None


CHECKS: dict[Callable[[Trial], str | None], str] = {
    in_a_stream: "on a stream of images",
    when_repeated: "after a reset",
    when_resumed: "when its state is saved and loaded",
    on_blank_images: "on a blank or z-scored image",
    on_windows: "on a case of several slices or windows",
    when_frozen: "in frozen()",
    when_watched: "on a second pass over the stream",
}


def _shared_source(driver: Driver) -> str | None:
    """A copy of the source model that is none: a second name for it, or a state_dict, which shares its memory."""
    moved = {path: fixture for path, fixture in driver.keeper.fixtures.items() if _has_changed(fixture)}
    of_model = {weight.data_ptr() for weight in driver.method.model.parameters()}
    weights = of_model & {each.value.data_ptr() for each in moved.values()}
    shared = [
        path.split("/")[1]
        for path, each in moved.items()
        if type(each.value) is Tensor and each.value.data_ptr() in weights
    ]
    named = [name for name, value in vars(driver.method).items() if value is driver.method.model]
    for name in (*shared, *filter(MEANT_TO_STAY.search, named if weights else [])):
        return f"It changes its source model: `self.{name}` shares the weights that are learned. Use copy.deepcopy."
    return None


def _idle_optimiser(driver: Driver) -> str | None:
    held = {id(weight) for weight in optimised(driver.keeper)}
    if held and not any(_has_changed(each) for each in driver.keeper.fixtures.values() if id(each.value) in held):
        return (
            "Its optimiser never moved a weight. Does it call backward() and step(), and hold weights that require "
            "gradients, of the model that is run?"
        )
    return None


def _has_changed(fixture: Fixture) -> bool:
    return isinstance(fixture.value, Tensor) and fixture.first is not None and not same(fixture.value, fixture.first)


def _differ(one: Tensor, other: Tensor, tolerance: float = 1e-6) -> bool:
    return bool((one - other).norm() > tolerance * other.norm())
