from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from edcp import save_model
from edcp.datasets.build import checked_cases
from edcp.datasets.check import find_problems
from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.regions import read_labels
from edcp.datasets.sources import Source
from edcp.datasets.sources.availability import original_files
from edcp.errors import InputError
from edcp.imaging.read import read_mask, read_scan
from edcp.segmenting.run import segment
from edcp.tasks import TASKS, Task
from tests.segmenting.samples import PICTURES, SOURCE, eye, summary, thresholds, write_picture

FUNDUS = TASKS["fundus"]


@pytest.fixture
def listed(tmp_path, save, noise):
    def write(disc, cup, header="image,mask_disc,mask_cup"):
        save("a.png", noise(48, 48, 3)), save("d.png", disc.astype(np.uint8)), save("c.png", cup.astype(np.uint8))
        (tmp_path / "cases.csv").write_text(f"{header}\na.png,d.png,c.png\n")
        return tmp_path / "cases.csv"

    return write


def converted(manifest, task=FUNDUS, encoding=None):
    (case,) = checked_cases(manifest, task, manifest.parent / "work", encoding)
    return read_mask(case.mask).array


@pytest.mark.parametrize("white", [1, 7, 255])
@pytest.mark.parametrize("header", ["image,mask_disc,mask_cup", "Image,Disc Mask,MASK-cup"])
def test_a_file_for_each_region_gives_the_tasks_labels(listed, disc, white, header):
    np.testing.assert_array_equal(converted(listed((disc > 0) * white, (disc > 1) * white, header)), disc)


def test_a_soft_map_counts_where_most_agree_unless_an_encoding_says_otherwise(listed):
    distance = np.hypot(*(np.indices((48, 48)) - 24))
    votes = [sum(distance < radius + rater for rater in range(4)) for radius in (15, 6)]
    manifest = listed(*(np.take([0, 64, 128, 191, 255], each) for each in votes))
    for least, encoding in [(3, None), (2, "0=0,64=0,128=1,191=1,255=1")]:
        np.testing.assert_array_equal(converted(manifest, FUNDUS, encoding), sum(each >= least for each in votes))


def test_the_smaller_of_two_exclusive_regions_keeps_their_overlap(listed, disc):
    task = Task(regions={"tumour": 5, "liver": 2}, activation="softmax")
    labels = converted(listed(disc > 0, disc > 1, "image,mask_liver,mask_tumour"), task)
    np.testing.assert_array_equal(labels, np.take([0, 2, 5], disc))


def test_faults_of_a_regions_file_are_named(listed, disc):
    for arguments, cause in [
        ((disc, disc > 1), "d.png: the mask of one region holds the values 0, 1, 2"),
        (((disc == 0) * 255, disc > 1), "pass the encoding 255=0,0=1"),
        ((disc > 1, disc > 0), "swapped"),
        ((disc > 0, disc[1:] > 1), "c.png: the mask is 47x48"),
        ((disc > 0, disc > 1, "image,mask_disc,mask_fovea"), "no mask_cup"),
    ]:
        (problem,) = find_problems(listed(*arguments), FUNDUS)
        assert cause in problem
    assert "c.png: the mask is" in find_problems(listed(disc > 0, disc[1:] > 1, "image,mask_a,mask_b"), None)[0]
    with pytest.raises(InputError, match="two columns"):
        read_manifest(listed(disc, disc, "image,mask_disc,disc_mask"))


def test_the_pipeline_watches_every_file_and_writes_one_mask(listed, disc, build):
    source = Source(layout="manifest", path=(manifest := listed(disc > 0, disc > 1)))
    assert {file.name for file in original_files(source)} == {"cases.csv", "a.png", "d.png", "c.png"}
    build("fundus", source)
    (case,) = read_manifest(manifest.parent / "out/manifest.csv")
    np.testing.assert_array_equal(read_mask(case.mask).array, disc)


def test_regions_score_as_one_mask_does_and_are_no_inputs(tmp_path):
    save_model(thresholds(), model := tmp_path / "model.safetensors", PICTURES)
    truth = np.roll(eye(), 3, axis=1)
    for name, pixels in [("in/a", None), ("in/d", (truth > 0) * np.uint8(255)), ("in/c", truth // 2), ("m", truth)]:
        write_picture(tmp_path / f"{name}.png", pixels)
    (tmp_path / "one.csv").write_text("image,mask\nin/a.png,m.png")
    (tmp_path / "two.csv").write_text("image,mask_disc,mask_cup\nin/a.png,in/d.png,in/c.png")

    def scored(given, references):
        segment(model, [tmp_path / given], tmp_path / "out", replace(SOURCE, references=tmp_path / references))
        (row,) = summary(tmp_path / "out")
        return row | {"reference": ""}

    assert (row := scored("in", "two.csv")) == scored("in/a.png", "one.csv") == scored("in", "two.csv")
    assert 0.5 < float(row["cup_dice"]) < 1
    write_picture(tmp_path / "in/c.png", truth * 0)
    assert scored("in", "two.csv")["cup_dice"] == "0"


@pytest.mark.parametrize("order", ["LPS", "SRA"])
def test_a_mask_that_slicer_cropped_lies_where_it_was_drawn(tmp_path, noise, order):
    labels = np.zeros((9, 10, 11), np.uint8)
    labels[2:5, 3:9, 4:6] = noise(3, 6, 2) % 2 + 1
    image, mask = map(sitk.GetImageFromArray, (noise(9, 10, 11), labels))
    for each in (image, mask):
        (
            each.SetSpacing((0.5, 0.7, 3)),
            each.SetOrigin((5, -9, 2)),
            each.SetDirection((0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1)),
        )
    sitk.WriteImage(image, tmp_path / "a.nii.gz")
    cropped = sitk.DICOMOrient(mask[4:6, 3:9, 2:5], order)
    for name in ("a.seg.nrrd", "plain.nrrd"):
        sitk.WriteImage(cropped, tmp_path / name)
    cropped.SetOrigin(np.add(cropped.GetOrigin(), [0, 0, 1.5]).tolist())
    sitk.WriteImage(cropped, tmp_path / "off.seg.nrrd")
    scan, task = read_scan(tmp_path / "a.nii.gz"), Task(regions={"a": (1, 2)}, preprocessing={"layout": "volume"})
    np.testing.assert_array_equal(read_labels(tmp_path / "a.seg.nrrd", scan, None, task).T, labels)
    for name in ("plain.nrrd", "off.seg.nrrd"):
        with pytest.raises(InputError, match="the mask"):
            read_labels(tmp_path / name, scan, None, task)
    (tmp_path / "cases.csv").write_text("image,mask\na.nii.gz,a.seg.nrrd")
    (case,) = checked_cases(tmp_path / "cases.csv", task, tmp_path / "work")
    np.testing.assert_array_equal(read_labels(case.mask, scan, None, task).T, labels)


def test_slicers_cropped_mask_of_a_picture(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(eye()[None])[24:72, 12:52, :], tmp_path / "a.seg.nrrd")
    scan = read_scan(write_picture(tmp_path / "a.png"))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.seg.nrrd", scan, None, FUNDUS), eye())
