import numpy as np
import pytest
import SimpleITK as sitk

from edcp.errors import InputError
from edcp.imaging.marks import is_marked
from edcp.imaging.masks import on_grid
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.write import write_mask
from tests.imaging.dicom.made import OBLIQUE, PLANES, assert_as_itk, enhanced, item, save, slices

HEAD = [0, 2.5, 5, 7.5, 10, 15, 20, 25, 30]


def as_itk_sees_it(labels, scan, path):
    """The volume in cubic millimetres, and the centre."""
    write_mask(labels.astype(np.uint8), scan, path)
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sitk.ReadImage(path))
    return shapes.GetPhysicalSize(1), shapes.GetCentroid(1)


def test_a_series_agrees_with_itk_whatever_its_names(tmp_path):
    files, order = slices(directions=OBLIQUE, RescaleSlope=2, RescaleIntercept=-1024), [3, 0, 4, 1, 2]
    paths = save([files[index] for index in order], tmp_path)
    assert_as_itk(read_scan(tmp_path), [paths[index] for index in np.argsort(order)])


def test_an_enhanced_file_agrees_with_itk(tmp_path):
    [path] = save([enhanced(PLANES[:5], [0, 2, 4, 6, 8])], tmp_path)
    assert_as_itk(read_scan(path), path)


def test_frames_are_ordered_by_position_and_each_has_its_own_rescale(tmp_path):
    def rescale(index):
        return {"PixelValueTransformationSequence": [item(RescaleSlope=index + 1, RescaleIntercept=-index)]}

    [path] = save([enhanced(PLANES[:3], [4, 0, 2], rescale)], tmp_path)
    assert np.array_equal(read_scan(path).array.T, [PLANES[index] * (index + 1.0) - index for index in (1, 2, 0)])


@pytest.mark.parametrize("directions", [[1, 0, 0, 0, 0.9397, -0.342], [0.9659, 0, 0.2588, 0, 1, 0]])
@pytest.mark.parametrize("heights", [[0, 2.5, 5, 7.5, 10, 12.5, 15, 17.5, 20], HEAD])
def test_a_tilted_scans_mask_lies_where_the_standard_puts_it(tmp_path, directions, heights):
    planes = np.zeros((9, 34, 36), np.uint16)
    planes[1:4, 5:9, 20:26] = 1
    files = slices(planes, directions=directions, SliceThickness=5, PixelSpacing=[0.5, 0.5])
    for file, height in zip(files, heights, strict=True):
        file.ImagePositionPatient = [10, -20, height]
    save(files, tmp_path)
    scan = read_scan(tmp_path)
    volume, centre = as_itk_sees_it(scan.array, scan, tmp_path / "mask.nii.gz")
    assert np.array_equal(on_grid(read_mask(tmp_path / "mask.nii.gz"), scan), scan.array)
    assert is_marked(tmp_path / "mask.nii.gz")
    along_row, along_column = np.reshape(directions, (2, 3))
    assert volume == pytest.approx(72 * 0.25 * 2.5 * np.cross(along_row, along_column)[2], rel=1e-3)
    np.testing.assert_allclose(centre, [10, -20, 5] + 0.5 * (22.5 * along_row + 6.5 * along_column), atol=0.25)


@pytest.mark.parametrize(
    ("heights", "thicknesses", "numbers"),
    [
        (HEAD, [2.5] * 5 + [5] * 4, range(9)),
        (HEAD, [2.5] * 5 + [5] * 4, [None] * 9),
        (HEAD, [2.5] * 5 + [5] * 4, [1, 2, 3, 4, 5, 101, 102, 103, 104]),
        (HEAD, [1] * 9, range(9, 0, -1)),
        ([0, 2.5, 5, 7.5, 7.75, 15.25, 22.75, 30.25, 37.75], [2.5] * 4 + [7.5] * 5, range(9)),
    ],
)
def test_a_complete_scan_of_uneven_spacing_keeps_each_slices_place_and_share(tmp_path, heights, thicknesses, numbers):
    files = slices(np.arange(9, dtype=np.uint16)[:, None, None] * np.ones((4, 4), np.uint16), heights)
    for file, thickness, number in zip(files, thicknesses, numbers, strict=True):
        file.SliceThickness, file.InstanceNumber = thickness, number
    save(files, tmp_path)
    scan = read_scan(tmp_path)
    for index, length in [(1, 2.5), (7, heights[8] - heights[7]), (8, heights[8] - heights[7])]:
        volume, centre = as_itk_sees_it(scan.array == index, scan, tmp_path / "mask.nii.gz")
        assert volume == pytest.approx(16 * length)
        assert centre[2] == pytest.approx(30 + heights[index], abs=1.26)


@pytest.mark.parametrize("lost", [[1], [4], [10], [3, 5], [6, 7, 8]])
@pytest.mark.parametrize(("thickness", "numbers"), [(2, "kept"), (4, "kept"), (2, "renumbered"), (None, "none")])
def test_missing_slices_are_refused(tmp_path, lost, thickness, numbers):
    files = [file for index, file in enumerate(slices(PLANES, SliceThickness=thickness)) if index not in lost]
    for index, file in enumerate(files):
        file.InstanceNumber = {"kept": file.InstanceNumber, "renumbered": index, "none": None}[numbers]
    save(files, tmp_path)
    with pytest.raises(InputError, match="missing"):
        read_scan(tmp_path)


def test_rounded_positions_are_still_even(tmp_path):
    save(slices(PLANES, np.round(0.625 * np.arange(12), 1).tolist(), SliceThickness=0.625), tmp_path)
    assert np.array_equal(read_scan(tmp_path).array.T, PLANES)
