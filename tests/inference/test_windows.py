"""Sliding windows against MONAI's and nnU-Net's own."""

import numpy as np
import pytest
import torch
from monai.inferers import sliding_window_inference
from nnunetv2.inference.sliding_window_prediction import compute_gaussian, compute_steps_for_sliding_window

import edcp
from edcp.inference import windows
from tests.adaptation.tiny import adapt, assert_close, stream, tiny


def random_geometry(seed, dims):
    random = np.random.default_rng(seed)
    side, size = (2 * random.integers(2, 6, dims)).tolist(), random.integers(3, 24, dims).tolist()
    return side, size, float(random.choice([0, 0.25, 0.5, 0.6]))


def task_with(dims, **settings):
    preprocessing = {"size": [8] * dims, "layout": "volume" if dims == 3 else "slices"}
    return edcp.Task(regions={"a": [1], "b": [2]}, activation="softmax", preprocessing=preprocessing, **settings)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("blend", ["gaussian", "constant"])
def test_logits_are_monais(seed, blend, dims):
    side, size, overlap = random_geometry(seed, dims)
    model, images = tiny(dims), stream(4 - dims, dims, ({2: 3, 3: 1}[dims], *size))
    task = task_with(dims, windows={"size": side, "overlap": overlap, "blend": blend})
    with torch.no_grad():
        expected = sliding_window_inference(images, side, 16, model, overlap, blend)
    assert_close(edcp.as_trained(adapt(model, "source"), images, task), expected)


@pytest.mark.parametrize("seed", range(20))
def test_even_places_and_weights_are_nnunets(seed, dims):
    side, size, overlap = random_geometry(seed, dims)
    size, settings = np.maximum(size, side).tolist(), edcp.Windows(size=side, overlap=overlap, placing="even")
    starts = [sorted({place[axis].start for place in windows._places(size, settings)}) for axis in range(dims)]
    assert starts == [sorted(set(each)) for each in compute_steps_for_sliding_window(size, side, 1 - overlap)]
    expected = compute_gaussian(tuple(side), dtype=torch.float32, device=torch.device("cpu"))
    assert_close(windows._weight(settings), expected, 1e-3)


def test_mirrors_are_averaged_as_logits():
    model, images = tiny(), stream(2)
    expected = sum(model(images.flip(axes)).flip(axes) for axes in ([], [2], [3], [2, 3])) / 4
    task = task_with(2, mirror=[0, 1], average_mirrors=True)
    assert_close(edcp.as_trained(adapt(model, "source"), images, task), expected)


def test_a_patient_of_many_windows_is_one_case_and_a_bad_window_leaves_no_trace():
    adapter, task, volume = adapt(tiny(3), "tent"), task_with(3, windows={"size": [4, 4, 4]}), stream(1, 3)
    spoilt = volume.clone()
    spoilt[0, 0, 0, 0, 0] = torch.nan
    with pytest.raises(edcp.InputError, match="NaN"):
        edcp.as_trained(adapter, spoilt, task)
    assert adapter.updates == 0
    edcp.as_trained(adapter, volume, task)
    assert adapter.updates == 1
