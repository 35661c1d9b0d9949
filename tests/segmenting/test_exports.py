"""DICOM, channels and references together, laid out as archives and viewers save them."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from torch import nn

from edcp import save_model
from edcp.segmenting.run import segment
from edcp.tasks import Task
from tests.imaging.dicom.made import AXIAL, CORONAL, save, slices
from tests.segmenting.samples import SOURCE, summary, write_picture

TRUTH = np.zeros((6, 20, 24), np.uint8)
TRUTH[:4, 2:9, 3:8] = 1
PLANES = TRUTH.astype(np.uint16) * 100
NAMES = ["t1", "t2"]


def difference(channels=2):
    """Finds where the first channel is bright, and brighter than the second by half."""
    model = nn.Sequential(nn.Conv2d(channels, 1, 1), nn.BatchNorm2d(1)).eval()
    model[0].weight.data[0, :, 0, 0] = model[0].weight.new_tensor([1, -1][:channels])
    model[0].bias.data[:] = -0.25
    return model


def run(root, references=None, **preprocessing):
    channels = len(preprocessing.get("channel_names", "1"))
    settings = {"layout": "slices", "channels": channels, "intensity": "window", "window": [0, 100]} | preprocessing
    save_model(difference(channels), root / "m.safetensors", Task(regions={"a": [1]}, preprocessing=settings))
    options = replace(SOURCE, constructor=lambda: difference(channels), references=references and root / references)
    return segment(root / "m.safetensors", [root / "in"], root / "out", options).problems


def write_series(folder, planes=PLANES, name="IM{}", **tags):
    folder.mkdir(parents=True, exist_ok=True)
    return save(slices(planes, SeriesInstanceUID=uid.generate_uid(), **tags), folder, name)


def draw(files, path, labels=TRUTH):
    """A mask as a viewer that is built on ITK saves it."""
    mask = sitk.GetImageFromArray(labels)
    mask.CopyInformation(sitk.ReadImage(list(map(str, files)) if files[1:] else files[0]))
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(mask, path)


def dices(root):
    return [row["a_dice"] for row in summary(root / "out")]


@pytest.mark.parametrize(
    "listing", [None, "image,mask\nin/{0}/t2,{1}", "image,mask\nin/{0},{1}", "t2,t1,mask\nin/{0}/t2,in/{0}/T1,{1}"]
)
def test_dicom_folders_are_channels_and_find_their_reference(tmp_path, listing):
    for site in "AB":
        files = write_series(tmp_path / f"in/{site}/p/T1")
        write_series(tmp_path / f"in/{site}/p/t2", PLANES // 2)
    draw(files, tmp_path / "truth/B/p.seg.nrrd")
    (tmp_path / "list.csv").write_text((listing or "").format("B/p", "truth/B/p.seg.nrrd"))
    assert run(tmp_path, "list.csv" if listing else "truth", channel_names=NAMES) == []
    assert dices(tmp_path) == ["", "1"]


@pytest.mark.parametrize("directions", [AXIAL, CORONAL, [-1, 0, 0, 0, -1, 0], [0, 1, 0, 1, 0, 0]])
def test_single_slices_are_channels_however_they_are_stored(tmp_path, directions):
    for site in "AB":
        files = write_series(tmp_path / f"in/{site}", PLANES[:1], "p_t1.dcm", directions=directions)
        write_series(tmp_path / f"in/{site}", PLANES[:1] // 2, "p_t2.dcm", directions=directions)
        draw(files, tmp_path / f"truth/{site}/p_Segmentation.nii", TRUTH[:1])
    assert run(tmp_path, "truth", layout="picture", channel_names=NAMES) == []
    assert dices(tmp_path) == ["1", "1"]
    assert summary(tmp_path / "out")[1]["input"] == str(files[0])


@pytest.mark.parametrize(
    ("folder", "height", "cause"), [("A", 50, "does not lie on the grid"), ("B", 0, "has no file for")]
)
def test_slices_of_two_places_or_patients_make_no_case(tmp_path, folder, height, cause):
    write_series(tmp_path / "in/A", PLANES[:1], "t1.dcm")
    write_series(tmp_path / "in" / folder, PLANES[:1] // 2, "t2.dcm", heights=[height])
    write_series(tmp_path / "in/C", PLANES[:1], "t1.dcm")
    write_series(tmp_path / "in/C", PLANES[:1] // 2, "t2.dcm")
    assert cause in run(tmp_path, layout="picture", channel_names=NAMES)[0]
    assert [row["mask"] for row in summary(tmp_path / "out")] == ["C_mask.nii.gz"]


def test_each_channel_has_its_own_white(tmp_path):
    write_picture(tmp_path / "in/p_t1.png", TRUTH[0] * 255)
    write_picture(tmp_path / "in/p_t2.png", TRUTH[0].astype(np.uint16) * 30000)
    scaling = {"intensity": "mean-std", "window": None, "mean": [0, 0], "std": [1, 1]}
    run(tmp_path, layout="picture", channel_names=NAMES, **scaling)
    assert summary(tmp_path / "out")[0]["a_pixels"] == str(TRUTH[0].sum())


def test_a_mask_drawn_on_a_tilted_series_in_itk_is_its_reference(tmp_path):
    files = slices(PLANES, directions=[1, 0, 0, 0, 0.8, -0.6])
    for index, file in enumerate(files):
        file.ImagePositionPatient = [0, 0, 3 * index]
    draw(save(files, tmp_path / "in"), tmp_path / "truth/in.nii.gz")
    assert run(tmp_path, "truth") == []
    assert dices(tmp_path) == ["1"]


def test_a_listed_dicom_mask_among_the_scans_is_no_scan(tmp_path):
    write_series(tmp_path / "in/scan")
    write_series(tmp_path / "in/labels", PLANES // 100)
    (tmp_path / "list.csv").write_text("image,mask\nin/scan,in/labels")
    run(tmp_path, "list.csv")
    assert dices(tmp_path) == ["1"]


@pytest.mark.parametrize("folders", ["aaabbb", "ababab", "abcdef"])
def test_a_series_that_is_spread_over_folders_is_one_scan(tmp_path, folders):
    (tmp_path / "in").mkdir()
    for index, (file, folder) in enumerate(zip(slices(PLANES), folders, strict=True)):
        save([file], tmp_path / "in" / folder, f"IM{index}")
    assert run(tmp_path) == []
    [row] = summary(tmp_path / "out")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out" / row["mask"]).get_fdata().T, TRUTH)


@pytest.mark.parametrize(
    "other", [{}, {"first_number": 7}, {"first_number": 7, "heights": range(12, 24, 2), "PatientID": "B"}]
)
def test_copies_phases_and_patients_that_share_a_uid_stay_in_their_folders(tmp_path, other):
    (tmp_path / "in").mkdir()
    save(slices(PLANES), tmp_path / "in/a")
    save(slices(PLANES, **other), tmp_path / "in/b")
    assert run(tmp_path) == []
    assert [row["mask"] for row in summary(tmp_path / "out")] == ["a_mask.nii.gz", "b_mask.nii.gz"]


def test_damage_in_one_folder_counts_against_the_whole_series(tmp_path):
    write_series(tmp_path / "in/other")
    files = slices(PLANES)
    save(files[:3], tmp_path / "in/a")
    save(files[3:], tmp_path / "in/b")[-1].write_bytes(b"")
    assert any("may be a slice of this series" in problem for problem in run(tmp_path))
    assert [row["mask"] for row in summary(tmp_path / "out")] == ["other_mask.nii.gz"]
