"""edcp-plus's mark of a new domain."""

import numpy as np
import pytest
import torch
from torch import nn

from edcp.datasets.phantoms.fundus import CAMERAS, eye
from tests.adaptation.tiny import adapt, fitted


def eyes(camera, count, seed=0):
    random = np.random.default_rng([camera, seed])
    pictures = np.stack([eye(random, (32, 32), CAMERAS[camera])[0] for _ in range(count)])
    return torch.from_numpy(pictures).movedim(-1, 1) / 255


@pytest.fixture
def watcher(device, monkeypatch):
    """Adapters on ResUNet-34's first seven layers. A signature of a few dozen channels gives more false alarms."""
    from torchvision.models.resnet import BasicBlock

    def build():
        stem = (nn.Conv2d(3, 64, 7, 2, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        blocks = (BasicBlock(64, 64) for _ in range(3))
        return nn.Sequential(*stem, *blocks, nn.Conv2d(64, 2, 1), nn.Upsample(scale_factor=4))

    model = fitted(build, eyes(0, 16))
    monkeypatch.setattr("edcp.methods.edcp_plus.early_layers", len)
    monkeypatch.setattr("edcp.methods.parts.change.signature_layers", len)
    return lambda: adapt(model, "edcp-plus", device, statistics=False, tones=False, zooms=False)


def marks(adapter, pictures):
    return [adapter(picture) is not None and adapter.new_domain for picture in pictures.split(1)]


def test_each_change_of_camera_is_marked_once_within_five_images(watcher):
    adapter = watcher()
    assert not any(marks(adapter, eyes(1, 20)))
    for camera in (2, 3, 4):
        found = marks(adapter, eyes(camera, 20))
        assert sum(found[:5]) == sum(found) == 1, (camera, found)


def test_a_change_is_marked_after_only_five_volumes(watcher):
    adapter, found = watcher(), []
    for camera, patient in np.ndindex(3, 5):
        adapter.volume(eyes(1 + camera, 2, seed=patient))
        found.append(adapter.new_domain)
    assert np.reshape(found, (3, 5)).sum(1).tolist() == [0, 1, 1]


def test_a_steady_stream_raises_at_most_one_alarm_in_a_hundred(watcher):
    assert sum(marks(watcher(), eyes(2, 100))) <= 1


def test_one_picture_over_and_over_is_no_new_domain(watcher):
    assert not any(marks(watcher(), eyes(2, 1).repeat(12, 1, 1, 1)))


def test_a_change_is_noticed_across_a_stored_state(watcher):
    first, second = watcher(), watcher()
    first(eyes(1, 20))
    second.load_state_dict(first.state_dict())
    found = marks(second, eyes(2, 5))
    assert any(found) and found == marks(first, eyes(2, 5))
