import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from typer.testing import CliRunner

from edcp.cli.main import app
from edcp.datasets.check import find_problems
from edcp.datasets.manifests.manifest import read_manifest
from edcp.errors import InputError
from edcp.tasks import load_task
from tests.imaging.dicom import made
from tests.segmenting.samples import write_picture


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def manifest(files, options="d"):
    """The header and rows, with `d/` and `.png` left out; and the command's result."""
    for name in files.split():
        (path := Path(f"d/{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    result = CliRunner().invoke(app, ["manifest", *options.split(), "--out", "cases.csv"], catch_exceptions=False)
    rows = csv.reader(Path("cases.csv").read_text("utf-8-sig").splitlines())
    return [" ".join(cell.removeprefix("d/").removesuffix(".png") for cell in row) for row in rows], result


@pytest.mark.parametrize(
    "rows",
    [
        ["image mask", "images/1 masks/1", "images/10 masks/10", "images/1_1 masks/1_1"],
        ["image mask", "a a_mask", "b B-GT", "c c.seg"],
        ["image mask", "img/img0001 label/label0001", "img/img0002 label/label0002"],
        ["image mask", "images/image_1 masks/image_1", "images/image_2 masks/image_2"],
        ["image mask", "p1/imaging p1/segmentation", "p2/imaging p2/segmentation"],
        ["image mask", "p1/data p1/seg", "p2/data p2/seg"],
        ["image mask", "images/1/1 masks/1/1", "images/1/2 masks/1/2", "images/2/1 masks/2/1"],
        ["image mask", "imagesTr/a_0000 labelsTr/a", "imagesTs/a_0000 labelsTs/a"],
        ["image mask", "images/1 masks/1_manual1", "images/2 masks/2_manual1"],
        ["image mask", "images/a masks/benign/a", "images/b masks/malignant/b"],
        ["image mask", "prostateseg_1 prostateseg_1_gt", "prostateseg_2 prostateseg_2_gt"],
        ["image mask", "images/1_OD masks/1_OD", "images/1_OS masks/1_OS"],
        ["image mask_cup mask_disc", "1 1_cup 1_disc", "2 2_cup 2_disc"],
        ["image mask_cup mask_disc", "photos/1 cup/1 disc/1", "photos/2 cup/2 disc/2"],
        [
            "image mask_cup mask_disc",
            "Test/Images/ALL/eye_2 Test/GT/eye_2/SoftMap/eye_2_cupsegSoftmap Test/GT/eye_2/SoftMap/eye_2_ODsegSoftmap",
            "Train/Images/eye_1 Train/GT/eye_1/SoftMap/eye_1_cupsegSoftmap Train/GT/eye_1/SoftMap/eye_1_ODsegSoftmap",
        ],
        [
            "image mask_kidney_left mask_liver",
            "s1/ct s1/segmentations/kidney_left s1/segmentations/liver",
            "s2/ct s2/segmentations/kidney_left s2/segmentations/liver",
        ],
        ["image edcp_channel_1 mask", "a_0000 a_0001 a_seg", "b_0000 b_0001 b_seg"],
    ],
)
def test_a_usual_layout_needs_no_option(rows):
    found, result = manifest(" ".join(rows[1:]))
    assert (found, result.exit_code) == (rows, 0)


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ("x/1 y/1", "d/x --masks d/y", ["image mask", "x/1 y/1"]),
        ("images/1 masks/1", "d/images d/masks", ["image mask", "images/1 masks/1"]),
        ("1 1_anna 2 2_anna", "d --mask-word anna", ["image mask", "1 1_anna", "2 2_anna"]),
        ("1 masks/1_r1 masks/1_r2 2 masks/2_r2", "d --mask-word r2", ["image mask", "1 masks/1_r2", "2 masks/2_r2"]),
        ("1 1_a 1_b", "d --region disc=a --region cup=b", ["image mask_cup mask_disc", "1 1_b 1_a"]),
        ("A/1 A/1_gt B/1 B/1_gt", "d/A d/B", ["image mask domain", "A/1 A/1_gt A", "B/1 B/1_gt B"]),
        ("a a_gt", "d --domain Leeds", ["image mask domain", "a a_gt Leeds"]),
        ("a_t1 a_t2 a_seg", "d", ["image mask domain", "a_t1 a_seg t1", "a_t2 a_seg t2"]),
        ("a_t1 a_t2 a_seg", "d --task two.yaml", ["t2 t1 mask", "a_t2 a_t1 a_seg"]),
        ("7L 7L_gt 7R 7R_gt", r"d --patient (\d+)[LR]", ["image mask patient", "7L 7L_gt 7", "7R 7R_gt 7"]),
    ],
)
def test_options_say_what_names_do_not(files, options, expected):
    Path("two.yaml").write_text("regions: {a: 1}\npreprocessing: {channel_names: [t2, t1]}")
    assert manifest(files, options)[0] == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("images/A/1 images/B/2 masks/B/1", "no scan's name fits"),
        ("images/7 masks/7_2", "no scan's name fits"),
        ("images/a_mr images/b_ct masks/a_ct", "no scan's name fits"),
        ("images/v_0000 images/v_0001 masks/v_0099", "no scan's name fits"),
        ("images/A/1 images/B/1 masks/1", "could be the mask of"),
        ("images/1 masks/1 masks/1_gt", "both"),
    ],
)
def test_a_mask_in_doubt_is_given_to_no_scan(files, cause):
    found, result = manifest(f"{files} images/ok masks/ok")
    assert (found, result.exit_code) == (["image mask", "images/ok masks/ok"], 1)
    assert cause in result.output


def test_a_scan_that_lacks_a_region_or_any_mask_is_named():
    found, result = manifest("1 1_disc 1_cup 2 2_disc 3")
    assert found[1:] == ["1 1_cup 1_disc"]
    assert "2.png: no file for mask_cup" in result.output and "3.png: no mask" in result.output


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ("x/1 y/1", "d", "--masks FOLDER"),
        ("1 1_mask 1_cup", "d", "several kinds of mask"),
        ("1 masks/1_a masks/1_b", "d --task fundus", "for the regions disc, cup"),
        ("1 1_a", "d --region disc=a --region cup=b", "the word 'b'"),
        ("1 1_gt", "d --patient x(", "regular expression"),
        ("1 1_gt", "e", "no such folder"),
    ],
)
def test_refusals_say_what_to_pass(files, options, cause):
    with pytest.raises(InputError, match=cause):
        manifest(files, options)
    assert not Path("cases.csv").exists()


def test_a_manifest_is_not_replaced_unasked_and_holds_no_formula():
    for name in ("=é", "=é_gt"):
        write_picture(Path(f"{name}.png"))
    assert manifest("", ".")[0] == ["image mask", "./=é ./=é_gt"]
    assert read_manifest(Path("cases.csv"))[0].mask.exists()
    with pytest.raises(InputError, match="--overwrite"):
        manifest("", ".")


def test_dicom_series_of_one_person_are_one_patient_whose_id_is_not_written():
    for name, person in zip("abc", ["MRN55501", "MRN55502", "MRN55501"], strict=True):
        Path(f"d/{name}").mkdir(parents=True)
        made.save(made.slices(PatientID=person), Path(f"d/{name}/dicom"))
    manifest("a/seg b/seg c/seg")
    cases = read_manifest(Path("cases.csv"))
    assert [(str(case.image), str(case.mask)) for case in cases] == [(f"d/{n}/dicom", f"d/{n}/seg.png") for n in "abc"]
    assert cases[0].patient == cases[2].patient != cases[1].patient
    assert "5550" not in Path("cases.csv").read_text()


def raw_dataset(files, **description):
    random = np.random.default_rng(0)
    for name in files.split():
        (path := Path(f"d/{name}.nii.gz")).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(random.integers(0, 3, (6, 6, 6), np.uint8), np.eye(4)), path)
    Path("d/dataset.json").write_text(json.dumps(description))
    found, result = manifest("")
    task = load_task("cases.task.yaml")
    assert find_problems(Path("cases.csv"), task) == find_problems(Path("cases.csv"), None) == []
    return [row.replace(".nii.gz", "") for row in found], task, result


def test_a_raw_data_set_of_nnunet_gives_its_channels_and_a_task():
    found, task, result = raw_dataset(
        "imagesTr/seg_1_0000 imagesTr/seg_1_0001 labelsTr/seg_1 imagesTr/2_0000 labelsTr/2 "
        "imagesTs/3_0000 imagesTs/3_0001 labelsTs/3",
        channel_names={"1": "ADC", "0": "T2"},
        labels={"background": 0, "gland": [1, 2], "core": 2},
    )
    assert found == [
        "T2 ADC mask domain",
        "imagesTr/seg_1_0000 imagesTr/seg_1_0001 labelsTr/seg_1 train",
        "imagesTs/3_0000 imagesTs/3_0001 labelsTs/3 test",
    ]
    assert (task.regions, task.activation) == ({"gland": (1, 2), "core": (2,)}, "sigmoid")
    assert result.exit_code == 1 and "imagesTr has no 2_0001" in result.output


@pytest.mark.parametrize(
    "listed", [{}, {"dataset": {"a": {"images": ["imagesTr/a.nii.gz"], "label": "labelsTr/a.nii.gz"}}}]
)
def test_the_decathlons_layout_and_a_description_that_lists_its_files(listed):
    labels = {"0": "background", "1": "liver", "2": "cancer"}
    found, task, _ = raw_dataset("imagesTr/a labelsTr/a imagesTs/b", modality={"0": "CT"}, labels=labels, **listed)
    assert found == ["image mask", "imagesTr/a labelsTr/a"]
    assert (task.regions, task.activation) == ({"liver": (1,), "cancer": (2,)}, "softmax")
