import math

import pytest
import torch

import edcp
from edcp.adaptation import parts
from edcp.quality import tally
from tests.adaptation.tiny import METHODS, adapt, tiny
from tests.adaptation.tiny import stream as noise


def stream(count, dims=2):
    """Noise alone would count as blank."""
    images = noise(count, dims).cumsum(-1).cumsum(-2)
    return images / images.max()


def task_with(dims, **settings):
    preprocessing = {"size": [8] * dims, "layout": "volume" if dims == 3 else "slices"}
    return edcp.Task(regions={"a": [1], "b": [2]}, activation="softmax", preprocessing=preprocessing, **settings)


def notes_of(images, logits):
    adapter = adapt(tiny(images.ndim - 2), "source")
    adapter.learn(images)
    adapter.assess(images, logits)
    return {name: value for name, value in adapter.notes.items() if name.startswith(("quality", "review", "entropy"))}


def assert_says(adapter, expected):
    assert {name: adapter.notes[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_the_quality_of_its_last_mask(method):
    adapter, images = adapt(tiny(), method), stream(2)
    logits = adapter(images)
    assert 0 < adapter.quality < 1
    assert_says(adapter, notes_of(images[1:], logits[1:]))


@pytest.mark.parametrize("dims", [2, 3])
def test_a_case_in_pieces_is_judged_as_a_whole(dims, monkeypatch):
    adapter, images = adapt(tiny(dims), "source"), stream(5 if dims == 2 else 1, dims)
    expected = notes_of(images, adapter.volume(images))
    monkeypatch.setattr(parts, "PIXELS_AT_ONCE", 1)
    monkeypatch.setattr(tally, "VALUES_AT_ONCE", 1)
    adapter.regions(images, volume=True)
    assert_says(adapter, expected)


def test_windows_and_mirrors_are_judged_once_stitched():
    adapter, images = adapt(tiny(), "source"), stream(3)
    task = task_with(2, windows={"size": [8, 8]}, mirror=[0], average_mirrors=True)
    logits = edcp.as_trained(adapter, images, task)
    assert_says(adapter, notes_of(images, logits))


def test_the_quality_is_never_that_of_another_case():
    model = tiny()
    model.task = task_with(2)
    adapter, images = adapt(model, "source"), stream(2)
    names = list(adapter.notes)
    assert math.isnan(adapter.quality) and {"quality_a", "quality_b", "review", "review_reason"} < set(names)
    adapter(images[:1]).zero_()
    before = adapter.notes
    assert list(before) == names
    with pytest.raises(edcp.InputError):
        adapter(torch.cat([images[1:], images[:1] * math.nan]))
    adapter.predict(images[1:])
    assert adapter.notes == before
    adapter.learn(images[1:])
    assert math.isnan(adapter.quality)
    adapter(images)
    adapter.reset()
    assert math.isnan(adapter.quality)
