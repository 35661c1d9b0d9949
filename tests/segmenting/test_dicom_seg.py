"""highdicom is the reader. Each slice has its own pattern, so a frame on the wrong slice cannot pass."""

import shutil
import subprocess
from dataclasses import replace

import highdicom
import numpy as np
import pytest
from highdicom.color import CIELabColor
from pydicom import dcmread

from edcp import save_model
from edcp.imaging.write import COLOURS
from edcp.segmenting.run import segment
from edcp.tasks import Task
from tests.imaging.dicom import made
from tests.segmenting.samples import SOURCE, left_out, thresholds, write_picture

# 35 pixels a frame, so that frames begin within a byte.
LABELS = np.random.default_rng(0).integers(0, 3, (10, 5, 7)).astype(np.uint16)
LABELS[[1, 4]], LABELS[2] = 0, LABELS[2].clip(0, 1)
PLANES = LABELS * np.uint16(50)
REGIONS = {"Niere außen": [1, 2], "core": [2]}
STUDY = {"StudyInstanceUID": "1.2.4", "FrameOfReferenceUID": "1.2.5", "PatientID": "P7"}
SEG = replace(SOURCE, dicom_seg=True)


def run(folder, files, layout="slices", options=SEG):
    """Each region as the network's thresholds give it is `LABELS` at least 1, and at least 2."""
    preprocessing = {"layout": layout, "channels": 1, "intensity": "window", "window": (0, 100)}
    save_model(thresholds(), folder / "model", Task(regions=REGIONS, preprocessing=preprocessing))
    if files:
        made.save(files, folder / "in")
    outcome = segment(folder / "model", [folder / "in"], folder / "out", options)
    return [highdicom.seg.segread(path) for path in sorted(folder.glob("out/*.dcm"))], outcome


def expected(labels):
    return np.stack([labels >= 1, labels >= 2], -1)


def by_instance(seg, files):
    uids = [file.SOPInstanceUID for file in files]
    return seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)


def by_frame(seg, file, numbers):
    return seg.get_pixels_by_source_frame(file.SOPInstanceUID, numbers, assert_missing_frames_are_empty=True)


def assert_placed(seg, labels, heights, directions):
    """By positions alone, as a viewer of volumes reads it."""
    volume = seg.get_volume()
    found = 0
    for plane, height in zip(labels, heights, strict=True):
        for row, column in np.argwhere(plane):
            point = made.position(height, directions) + np.dot([column * 2, row * 0.5], np.reshape(directions, (2, 3)))
            (index,) = volume.map_reference_to_indices(point[None], round_output=True, check_bounds=True)
            assert volume.array[*index].sum() == plane[row, column]
            found += plane[row, column]
    assert found == volume.array.sum()


@pytest.mark.parametrize("directions", [made.AXIAL, made.CORONAL, made.OBLIQUE])
@pytest.mark.parametrize("heights", [[0, 2, 4, 6, 8, 10], [10, 8, 6, 4, 2, 0], [4, 10, 0, 8, 2, 6]])
def test_overlapping_regions_lie_on_their_slices(tmp_path, directions, heights):
    files = made.slices(PLANES[:6], heights, directions, **STUDY)
    (seg,), _ = run(tmp_path, files)
    np.testing.assert_array_equal(by_instance(seg, files), expected(LABELS[:6]))
    assert_placed(seg, LABELS[:6], heights, directions)
    assert seg.NumberOfFrames == 7 and seg.SegmentsOverlap == "YES"
    assert {keyword: seg.get(keyword) for keyword in STUDY} == STUDY


@pytest.mark.parametrize("kind", ["uneven", "tilted"])
def test_a_series_with_another_grid_than_its_masks_gets_its_seg_in_a_later_call(tmp_path, kind):
    files = made.slices(PLANES, [0, 2, 4, 6, 8, 14, 20, 26, 32, 38] if kind == "uneven" else None)
    for index, file in enumerate(files if kind == "tilted" else []):
        file.ImagePositionPatient[1] += 0.7 * index
    assert run(tmp_path, files, options=SOURCE)[0] == []
    (seg,), outcome = run(tmp_path, [])
    assert outcome == (0, 1, [])
    np.testing.assert_array_equal(by_instance(seg, files), expected(LABELS))


def test_each_echo_of_an_enhanced_file_refers_to_its_own_frames(tmp_path):
    heights = [8, 8, 6, 6, 4, 4, 2, 2, 0, 0]
    file = made.enhanced(PLANES, heights, lambda at: {"MREchoSequence": [made.item(EffectiveEchoTime=5 + at % 2)]})
    segs, _ = run(tmp_path, [file])
    for echo, seg in zip((0, 1), segs, strict=True):
        np.testing.assert_array_equal(by_frame(seg, file, range(echo + 1, 11, 2)), expected(LABELS[echo::2]))
        assert not by_frame(seg, file, range(2 - echo, 11, 2)).any()
        assert_placed(seg, LABELS[echo::2], heights[::2], made.OBLIQUE)


def test_a_series_of_several_enhanced_files(tmp_path):
    files = [made.enhanced(PLANES[:5], range(0, 10, 2)), made.enhanced(PLANES[5:], range(10, 20, 2))]
    (seg,), _ = run(tmp_path, files)
    assert_placed(seg, LABELS, range(0, 20, 2), made.OBLIQUE)
    sources = [
        group.DerivationImageSequence[0].SourceImageSequence[0] for group in seg.PerFrameFunctionalGroupsSequence
    ]
    assert (sources[-1].ReferencedSOPInstanceUID, sources[-1].ReferencedFrameNumber) == (files[1].SOPInstanceUID, 5)


@pytest.mark.parametrize("directions", [None, made.AXIAL, made.OBLIQUE, [0, -1, 0, -1, 0, 0]])
def test_a_single_picture(tmp_path, directions):
    files = made.slices(PLANES[:1], None, directions) if directions else [made.image(PLANES[0], made.RADIOGRAPH)]
    (seg,), _ = run(tmp_path, files, "picture")
    np.testing.assert_array_equal(by_instance(seg, files), expected(LABELS[:1]))


def test_each_frame_of_a_film(tmp_path):
    segs, _ = run(tmp_path, [file := made.image(PLANES[:3], made.uid.UltrasoundMultiFrameImageStorage)], "picture")
    np.testing.assert_array_equal([by_frame(seg, file, [n + 1])[0] for n, seg in enumerate(segs)], expected(LABELS[:3]))


def test_an_empty_mask_keeps_its_segments_and_the_patients_name(tmp_path):
    files = made.slices(PLANES[:4].clip(0, 9), SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë")
    (seg,), _ = run(tmp_path, files)
    assert by_instance(seg, files).shape == (4, 5, 7, 2) and not seg.pixel_array.any()
    assert [each.SegmentLabel for each in seg.SegmentSequence] == list(REGIONS) and seg.PatientName == "Müller^Zoë"
    colour = CIELabColor.from_dicom_value(seg.SegmentSequence[0].RecommendedDisplayCIELabValue)
    np.testing.assert_allclose(colour.to_rgb(clip=True), COLOURS[0], atol=40)  # it takes D65 for white, Pillow D50


def test_slices_that_share_a_uid_get_a_mask_but_no_seg(tmp_path):
    segs, outcome = run(tmp_path, made.slices(PLANES[:4], SOPInstanceUID="1.2.9"))
    assert not segs and outcome.segmented == 1 and "share a SOPInstanceUID" in left_out(tmp_path / "out")["in"][1]


def test_a_seg_goes_with_its_mask_unless_it_was_edited(tmp_path):
    run(tmp_path, made.slices(PLANES[:4]))
    assert run(tmp_path, made.slices(PLANES[4:]), options=SOURCE) == ([], (1, 0, []))
    (seg,), _ = run(tmp_path, [])
    edited = dcmread(path := next(tmp_path.glob("out/*.dcm")))
    edited.PixelData = bytes(len(seg.PixelData))
    edited.save_as(path)
    (seg,), outcome = run(tmp_path, made.slices(PLANES[:6]))
    assert "your own work" in outcome.problems[0] and not seg.pixel_array.any()


def test_other_formats_get_none(tmp_path, capsys):
    write_picture(tmp_path / "in/a.png")
    assert run(tmp_path, [], "picture") == ([], (1, 0, []))
    assert "not DICOM" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("kind", ["series", "enhanced", "picture"])
def test_the_standards_validator_finds_no_error(tmp_path, kind):
    files = {
        "series": made.slices(PLANES, None, made.OBLIQUE, **STUDY),
        "enhanced": [made.enhanced(PLANES, range(0, 20, 2))],
        "picture": [made.image(PLANES[0], made.RADIOGRAPH)],
    }
    run(tmp_path, files[kind], "picture" if kind == "picture" else "slices")
    found = subprocess.run(["dciodvfy", *tmp_path.glob("out/*.dcm")], capture_output=True, errors="replace").stderr
    assert "Segmentation" in found and "Error" not in found, found
