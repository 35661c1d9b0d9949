import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import torch
from PIL import Image
from scipy.special import expit

from edcp import save_model
from edcp.imaging.geometry import oriented_shape
from edcp.imaging.masks import covered
from edcp.imaging.preprocess import crop_box, network_input
from edcp.imaging.probabilities import restore_probabilities
from edcp.imaging.restore import restore_labels
from edcp.imaging.scan import Scan
from edcp.segmenting.run import segment
from edcp.tasks import Task
from tests.segmenting.samples import SOURCE, summary, thresholds, write_picture

MAPS = replace(SOURCE, probabilities=True)


def test_a_pictures_maps_are_the_networks_probabilities(tmp_path, model, noise):
    segment(model, noise[:1], tmp_path / "out", MAPS)
    grey = np.asarray(Image.open(noise[0]), float)
    for region, threshold in [("disc", 0.3), ("cup", 0.7)]:
        found = np.asarray(Image.open(tmp_path / f"out/0_probability_{region}.png")) / 255
        np.testing.assert_allclose(found, expit((grey - grey.min()) / np.ptp(grey) - threshold), atol=0.0021)


def test_a_volumes_map_lies_on_its_scan_and_runs_from_0_to_1(tmp_path):
    values = np.random.default_rng(0).random((5, 6, 7), np.float32)
    affine = np.array([[0, -2, 0, 4], [0, 0, 3, 5], [1, 0, 0, 6], [0, 0, 0, 1.0]])
    nibabel.save(nibabel.Nifti1Image(values, affine), tmp_path / "a.nii")
    network = thresholds(3)
    network[1].weight.data *= 20
    task = Task(regions={"a": (1, 2), "b": (2,)}, preprocessing={"layout": "volume", "channels": 1})
    save_model(network, tmp_path / "model", task)
    options = replace(MAPS, constructor=lambda: thresholds(3))
    segment(tmp_path / "model", [tmp_path / "a.nii"], tmp_path / "out", options)
    found = nibabel.load(path := tmp_path / "out/a_probability_a.nii.gz")
    np.testing.assert_array_equal(found.affine, affine)
    np.testing.assert_allclose(
        found.get_fdata(), expit(20 * ((values - values.min()) / np.ptp(values) - 0.3)), atol=0.0021
    )
    assert 0.999 < sitk.GetArrayFromImage(sitk.ReadImage(path)).max() <= 1
    shutil.copy(path, tmp_path / "copied.nii.gz")
    assert segment(tmp_path / "model", [tmp_path], tmp_path / "out", options) == (0, 1, [])


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
@pytest.mark.parametrize(
    "preprocessing",
    [
        {"size": (9, 8), "crop": "centre", "crop_side": 15},
        {"layout": "slices", "size": (7, 8)},
        {"layout": "volume", "size": (6, 7, 8), "axes": "LPI"},
        {"layout": "volume", "size": (6, 14, 8), "spacing": (2.5, 2, 2)},
    ],
)
def test_the_mask_is_a_cut_through_the_maps(activation, preprocessing):
    task = Task(regions={"a": (1,)}, activation=activation, preprocessing=preprocessing | {"channels": 1})
    affine = np.diag([-1, 1.5, 2, 1])[[1, 2, 0, 3]] if "layout" in preprocessing else None
    scan = Scan(np.ones((21, 18) if affine is None else (21, 18, 11), np.float32), affine)
    box = crop_box(oriented_shape(scan), task.preprocessing)
    count, _, *size = network_input(scan, box, task.preprocessing).shape
    logits = 3 * torch.randn(count, task.out_channels, *size, generator=torch.Generator().manual_seed(0)).numpy()
    (found,) = restore_probabilities(logits, scan, box, task)
    np.testing.assert_array_equal(found >= 128, covered(restore_labels(logits, scan, box, task), (1,)))
    assert len(np.unique(found)) > 100


def test_maps_go_with_their_mask_and_need_the_network(tmp_path, model, noise):
    segment(model, noise[:2], out := tmp_path / "out", MAPS)
    write_picture(noise[0])
    assert segment(model, noise[:2], out, SOURCE) == (1, 1, [])
    assert sorted(path.name for path in out.glob("*prob*")) == ["1_probability_cup.png", "1_probability_disc.png"]
    (problem,) = segment(model, noise[:2], out, MAPS).problems
    assert "0.png" in problem and "--overwrite" in problem
    assert segment(model, noise[:2], out, replace(MAPS, overwrite=True)) == (2, 0, [])
    assert len(list(out.glob("*prob*"))) == 4


def test_a_file_of_the_users_is_not_replaced_by_a_map(tmp_path, model, noise):
    before = write_picture(own := tmp_path / "out/0_probability_cup.png").read_bytes()
    segment(model, noise[:1], tmp_path / "out", MAPS)
    assert own.read_bytes() == before and summary(tmp_path / "out")[0]["mask"] != "0_mask.png"
