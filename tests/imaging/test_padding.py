import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from edcp.imaging.padding import without_padding
from edcp.imaging.read import read_scan
from edcp.imaging.scan import Scan
from tests.imaging.dicom.made import save, slices

RANDOM = np.random.default_rng(0)
RADIUS = np.hypot(*np.ogrid[-48:48, -48:48])[..., None].repeat(3, axis=2)
OUTSIDE = RADIUS > 47
CT = (np.where(RADIUS < 30, 40, -1000) + RANDOM.integers(-20, 21, RADIUS.shape)).astype(np.int16)


def padded(value):
    return np.where(OUTSIDE, value, CT).astype(np.int16)


def settled(array):
    return without_padding(Scan(array, np.eye(4))).array


@pytest.mark.parametrize("value", [-1500, -2048, -3024, -32768])
def test_padding_becomes_the_lowest_real_value_whether_or_not_the_file_names_it(tmp_path, value):
    nibabel.Nifti1Image(padded(value).astype(np.float32), np.eye(4)).to_filename(tmp_path / "a.nii")
    sitk.WriteImage(sitk.GetImageFromArray(padded(value).T), tmp_path / "a.nrrd")
    save(slices(padded(value).T), tmp_path / "unnamed")
    named = slices(padded(value).T)
    for file in named:
        file.add_new("PixelPaddingValue", "SS", value)
    save(named, tmp_path / "named")
    for name in ("a.nii", "a.nrrd", "unnamed", "named"):
        np.testing.assert_array_equal(read_scan(tmp_path / name).array, padded(-1020))


def test_a_resampled_edge_goes_with_the_padding_and_other_channels_stay():
    shifted = ndimage.shift(padded(-3024).astype(np.float32), (0.5, 0.3, 0), order=1, mode="nearest")
    both = np.stack([other := RANDOM.normal(0, 2000, CT.shape), shifted], axis=-1)
    np.testing.assert_array_equal(settled(both), np.stack([other, shifted.clip(-1024)], axis=-1))


@pytest.mark.parametrize(
    "array",
    [
        CT,
        np.where(RADIUS > 20, -4096, RANDOM.integers(-4095, 4096, CT.shape)),
        np.where(OUTSIDE, 0, RANDOM.integers(1, 4000, CT.shape)) - 2048,
        np.where(RADIUS >= 30, -2048, CT),
    ],
    ids=["unpadded", "masked phase", "MR with an offset", "a body without its air"],
)
def test_other_scans_stay_as_they_are(array):
    np.testing.assert_array_equal(settled(array), array)
