"""Spacing, axes and z-scores, with MONAI's transforms as the oracle."""

import nibabel
import numpy as np
import pytest
import torch
from monai import transforms
from monai.data import MetaTensor
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from edcp.imaging.geometry import oriented_shape, whole_box
from edcp.imaging.preprocess import network_input, process_case
from edcp.imaging.restore import restore_labels
from edcp.imaging.scan import Scan
from edcp.tasks import Task


def random_scan(seed):
    """Two sequences of unlike ranges with an empty border, in any orientation and slightly oblique."""
    random = np.random.default_rng(seed)
    array = gaussian_filter(random.random((*random.integers(12, 25, 3), 2)), (1, 1, 1, 0)) * [100, 3000]
    array[:3] = array[:, -2:] = 0
    axes = np.eye(3)[random.permutation(3)] * random.choice([-1, 1], 3) * random.uniform(0.7, 2.5, 3)
    turn = Rotation.from_rotvec(random.normal(0, 0.1, 3)).as_matrix()
    return Scan(array.astype(np.float32), nibabel.affines.from_matvec(turn @ axes, random.normal(0, 50, 3)))


def task_with(**settings):
    settings = {"layout": "volume", "channel_names": ["t1", "t2"], "intensity": "z-score"} | settings
    return Task(regions={"a": [1], "b": [2]}, activation="softmax", preprocessing=settings)


def input_of(scan, task):
    return network_input(scan, whole_box(oriented_shape(scan)), task.preprocessing)


@pytest.mark.parametrize("nonzero", [False, True])
@pytest.mark.parametrize("size", [None, (21, 12, 40), (40, 13, 18)])
@pytest.mark.parametrize(("seed", "axes"), list(enumerate(["RAS", "LPS", "SAR", "PIL", "ASL", "RAS"])))
def test_the_input_and_the_way_back_are_monais(seed, axes, size, nonzero):
    scan, spacing = random_scan(seed), (1.5, 1.1, 2.0)
    task = task_with(axes=axes, spacing=spacing, nonzero=nonzero, size=size)
    steps = transforms.Compose(
        [
            transforms.Orientation(axes, labels=None),
            transforms.Spacing(spacing),
            *([transforms.ResizeWithPadOrCrop(size)] if size else []),
        ]
    )
    resampled = steps(MetaTensor(np.moveaxis(scan.array, -1, 0).copy(), torch.from_numpy(scan.affine)), end=2)
    images = input_of(scan, task)
    scaled = transforms.NormalizeIntensity(nonzero=nonzero, channel_wise=True)(resampled.as_tensor().clone())
    expected = steps(scaled.copy_meta_from(resampled), start=2)
    np.testing.assert_allclose(images[0], expected, atol=2e-3)

    logits = 9 * np.concatenate([np.zeros_like(images[:, :1]), images - np.median(images) - 0.05], axis=1)
    shares = MetaTensor(torch.from_numpy(logits[0]).softmax(0)).copy_meta_from(expected)
    labels = restore_labels(logits, scan, whole_box(oriented_shape(scan)), task)
    back = steps.inverse(shares)
    # MONAI blends what it cut off with no probability at all.
    seen = (back.sum(0) > 0.999).numpy()
    assert len(np.unique(labels)) == 3 and (labels == back.argmax(0).numpy())[seen].mean() > 0.9995
    assert not labels[back.sum(0) == 0].any()


def test_non_zero_voxels_are_monais_even_where_they_are_its_rounding_errors():
    scan = Scan(random_scan(0).array, np.diag([-1.0, -1, 1, 1]))
    volume = MetaTensor(np.moveaxis(scan.array, -1, 0).copy(), torch.from_numpy(scan.affine))
    expected = transforms.Spacing((1.5, 1.5, 2))(transforms.Orientation("RAS", labels=None)(volume)).numpy()
    images = input_of(scan, task_with(axes="RAS", spacing=(1.5, 1.5, 2), nonzero=True))
    assert np.array_equal(images[0] != 0, expected != 0)


@pytest.mark.parametrize(
    ("layout", "axes", "order"),
    [("volume", "stored", (3, 0, 1, 2)), ("volume", "reversed", (3, 2, 1, 0)), ("slices", "stored", (2, 3, 0, 1))],
)
@pytest.mark.parametrize("seed", range(3))
def test_stored_axes_ignore_the_orientation(seed, layout, axes, order):
    scan = random_scan(seed)
    images = input_of(scan, task_with(layout=layout, axes=axes, intensity="window", window=(0, 4000)))
    np.testing.assert_allclose(images if layout == "slices" else images[0], scan.array.transpose(order) / 4000)


@pytest.mark.parametrize(("layout", "spacing"), [("volume", (None, 0.8, 1.3)), ("slices", (0.8, 1.3))])
def test_labels_move_with_their_image(tmp_path, layout, spacing):
    scan = random_scan(0)
    labels = np.zeros(scan.shape, np.uint8)
    labels[2:9, 3:8, 4:11] = 1
    nibabel.Nifti1Image(labels, scan.affine).to_filename(path := tmp_path / "a.nii")
    task = task_with(layout=layout, axes="LPS", spacing=spacing, channel_names=["t1"], intensity="min-max")
    case = process_case(path, path, task)
    assert case.spacing[1:] == pytest.approx((0.8, 1.3))
    assert case.labels[case.images[:, 0] > 0.5].all() and case.images[:, 0][case.labels > 0].min() >= 0.25


def test_a_spacing_that_would_fill_the_memory_is_refused():
    with pytest.raises(ValueError, match=r"over the limit.*spacing"):
        input_of(Scan(np.ones((9, 9, 9, 2)), np.diag([1e3, 1e3, 1e3, 1])), task_with(spacing=(1, 1, 1)))
