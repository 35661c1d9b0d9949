import numpy as np
import pytest

from edcp.errors import InputError
from edcp.imaging.read import read_scan
from edcp.segmenting.inputs import find_inputs
from tests.imaging.dicom.made import CORONAL, OBLIQUE, PLANES, enhanced, grouped, save, slices


def inputs(files, folder):
    save(files, folder)
    return find_inputs([folder], lambda _: "")


@pytest.mark.parametrize("changed", [range(6), [0], [5]])
@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("SeriesInstanceUID", lambda index: f"1.9.{index}"),
        ("PatientID", str),
        ("PixelSpacing", lambda index: [0.51 + index / 100, 2]),
        ("ImageOrientationPatient", lambda index: [1, 0, 0, 0, 1, (index + 1) / 60]),
    ],
)
def test_no_piece_of_a_scan_passes_for_a_volume(tmp_path, changed, keyword, value):
    files = slices(PLANES[:6])
    for index in changed:
        setattr(files[index], keyword, value(index))
    items = inputs(files, tmp_path)
    assert len(items) > 1
    for item in items:
        with pytest.raises(InputError, match="go on where others"):
            item.read("slices")
        if len(item.files) == 1:
            assert item.read("picture").shape == PLANES[0].shape


def test_a_patient_who_changes_half_way_leaves_two_fragments(tmp_path):
    save(slices(PatientID="a") + slices(heights=range(10, 20, 2), PatientID="b"), tmp_path)
    assert [one.is_fragment for one in grouped(tmp_path)[0]] == [True, True]


@pytest.mark.parametrize(
    ("count", "other"),
    [
        (5, {"planes": PLANES[:5], "heights": range(10, 20, 2)}),
        (5, {"heights": [3]}),
        (5, {"heights": [15]}),
        (1, {"heights": [0]}),
        (1, {"heights": [60]}),
        (1, {"heights": [2], "directions": CORONAL}),
    ],
)
def test_stations_and_unrelated_slices_stay_scans(tmp_path, count, other):
    files = slices(PLANES[:count]) + slices(**{"planes": PLANES[:1]} | other, SeriesInstanceUID="1.2.4")
    assert sum(item.read("volume").shape[2] for item in inputs(files, tmp_path)) == len(files)


@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_the_grid_splits_nothing(tmp_path, seed):
    files, random = slices(PLANES, directions=OBLIQUE), np.random.default_rng(seed)
    save(files, tmp_path)
    clean = read_scan(tmp_path)
    for file in files:
        file.ImageOrientationPatient = np.round(OBLIQUE + random.uniform(-0.003, 0.003, 6), 3).tolist()
        file.PixelSpacing = [0.5, round(random.uniform(1.997, 2.003), 3)]
    save(files, tmp_path)
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.array, clean.array)
    np.testing.assert_allclose(scan.affine, clean.affine, atol=0.01)


@pytest.mark.parametrize("keyword", ["PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient"])
@pytest.mark.parametrize("end", [0, 4])
def test_an_end_slice_that_cannot_be_placed_never_gives_a_shorter_volume(tmp_path, keyword, end):
    files = slices()
    delattr(files[end], keyword)
    save(files, tmp_path)
    with pytest.raises(InputError, match=f"IM{end} may be a slice"):
        read_scan(tmp_path)


def test_a_file_with_one_unplaced_frame_is_a_problem(tmp_path):
    file = enhanced(PLANES[:4], [0, 2, 4, 6])
    del file.PerFrameFunctionalGroupsSequence[3].PlanePositionSequence
    save([file], tmp_path)
    assert grouped(tmp_path)[1]["IM0"].is_fault
