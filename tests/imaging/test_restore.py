import tracemalloc

import numpy as np
import pytest
import torch

from edcp.imaging.geometry import oriented_shape, whole_box
from edcp.imaging.restore import restore_labels
from edcp.imaging.scan import Scan
from edcp.tasks import TASKS, Task


def restored(logits, regions, shape=None, activation="sigmoid"):
    size, shape = logits.shape[2:], shape or logits.shape[2:]
    layout = {"layout": "volume", "axes": "stored"} if len(size) == 3 else {}
    task = Task(regions=regions, activation=activation, preprocessing={"size": size, **layout})
    scan = Scan(np.broadcast_to(np.uint8(0), shape), np.eye(4) if layout else None)
    return restore_labels(logits.astype(np.float32), scan, whole_box(oriented_shape(scan)), task)


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
@pytest.mark.parametrize("seed", range(12))
def test_labels_are_those_of_probabilities_that_were_resized_whole(seed, activation):
    random, dims = np.random.default_rng(seed), 2 + seed % 2
    shape, corner = tuple(random.integers(3, 60, dims).tolist()), random.integers(0, 12, dims)
    logits = random.normal(0, 1, (1, 4 if activation == "softmax" else 1, *[16] * dims))
    logits[:, int(activation == "softmax") :] -= 6
    part = logits[..., *(slice(start, start + 7) for start in corner)]
    part[:] = random.normal(0, 4, part.shape)
    tensor = torch.from_numpy(logits)
    shares = tensor.softmax(1) if activation == "softmax" else torch.cat([(-tensor).sigmoid(), tensor.sigmoid()], 1)
    expected = torch.nn.functional.interpolate(shares, shape, mode=["bilinear", "trilinear"][dims - 2])[0].argmax(0)
    regions = {f"r{label}": [label] for label in range(1, shares.shape[1])}
    assert expected.any() and np.array_equal(restored(logits, regions, shape, activation), expected)


@pytest.mark.parametrize(
    ("regions", "found", "expected"),
    [
        ({"kidney": [1], "tumour": [2]}, ["01111", "00110"], "01221"),
        ({"tumour": [1], "kidney": [2]}, ["00110", "01111"], "02112"),
        ({"disc": [1, 2], "cup": [2]}, ["01110", "00011"], "01122"),
        ({"disc": [1, 2], "cup": [2]}, ["00100", "01110"], "02220"),
        ({"disc": [1, 2], "rim": [1], "cup": [2]}, ["01111", "00100", "00010"], "01121"),
        ({"a": [1, 2], "b": [2, 3]}, ["01100", "00110"], "01230"),
        (TASKS["brats"].regions, ["011100", "001110", "000101"], "021414"),
    ],
)
def test_every_region_that_was_found_reaches_the_mask(regions, found, expected):
    logits = np.array([list(map(int, row)) for row in found])[None, :, None] * 10.0 - 5
    assert "".join(map(str, restored(logits, regions)[0])) == expected


def test_the_way_back_needs_little_more_memory_than_the_labels():
    logits = np.random.default_rng(0).normal(size=(1, 6, 16, 16, 16))
    tracemalloc.start()
    labels = restored(logits, {f"r{label}": [label] for label in range(1, 6)}, (200, 128, 128), "softmax")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * labels.nbytes
