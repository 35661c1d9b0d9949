import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid

from edcp.errors import InputError
from edcp.imaging.read import read_scan
from edcp.segmenting.inputs import find_inputs

PLANES = np.random.default_rng(0).integers(0, 2000, (5, 6, 7), dtype=np.uint16)
ALONG_ROW, ALONG_COLUMN, STEP = np.array([0, 0.8, 0.6]), np.array([0, 0.6, -0.8]), np.array([3.0, 0, 0])
ORIGIN = np.array([10.0, -20, 30])


def write_file(path, pixels, kind=uid.CTImageStorage, colour="MONOCHROME2", **tags):
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.SOPClassUID, image.SOPInstanceUID = kind, uid.generate_uid()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if pixels is not None:
        image.set_pixel_data(pixels, colour, 8 * pixels.itemsize)
    image.update(tags)
    image.save_as(path, enforce_file_format=True)


def write_series(folder, series="1.2.3"):
    paths = [folder / f"{series}-IM{number}" for number in (3, 0, 4, 1, 2)]
    for index, path in enumerate(paths):
        write_file(
            path,
            PLANES[index],
            SeriesInstanceUID=series,
            ImagePositionPatient=list(ORIGIN + index * STEP),
            ImageOrientationPatient=[*ALONG_ROW, *ALONG_COLUMN],
            PixelSpacing=[0.5, 2],
            RescaleSlope=2,
            RescaleIntercept=-1024,
        )
    return paths


def test_each_voxel_is_rescaled_and_lies_where_the_standard_puts_it(tmp_path):
    write_series(tmp_path)
    scan = read_scan(tmp_path)
    for plane, row, column in np.ndindex(PLANES.shape):
        left_posterior = ORIGIN + plane * STEP + 0.5 * row * ALONG_COLUMN + 2 * column * ALONG_ROW
        voxel = np.linalg.solve(scan.affine, [*left_posterior * [-1, -1, 1], 1])[:3]
        np.testing.assert_allclose(voxel, voxel.round(), atol=1e-6)
        assert scan.array[tuple(voxel.round().astype(int))] == 2 * int(PLANES[plane, row, column]) - 1024


def test_a_missing_slice_is_refused(tmp_path):
    write_series(tmp_path)[2].unlink()
    with pytest.raises(InputError, match="missing"):
        read_scan(tmp_path)


@pytest.mark.parametrize("kept", [-20, 200])
def test_a_truncated_end_slice_never_gives_a_shorter_volume(tmp_path, kept):
    last = write_series(tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(InputError, match=last.name):
        read_scan(tmp_path)


def test_a_mixed_folder_gives_an_input_for_each_series_and_photograph(tmp_path):
    first, second = write_series(tmp_path), write_series(tmp_path, "1.2.4")
    photograph = np.random.default_rng(1).integers(0, 255, (6, 8, 3), dtype=np.uint8)
    write_file(tmp_path / "eye.DCM", photograph, uid.OphthalmicPhotography8BitImageStorage, "RGB")
    write_file(tmp_path / "report.dcm", None, uid.BasicTextSRStorage)
    (tmp_path / "notes.txt").write_text("not a scan")
    inputs = find_inputs([tmp_path], lambda _: False)
    assert [set(item.series.files) for item in inputs] == [set(first), set(second), {tmp_path / "eye.DCM"}]
    assert read_scan(inputs[1].path, inputs[1].series).shape == (7, 6, 5)
    assert inputs[2].name == "eye"
    assert np.array_equal(read_scan(inputs[2].path).array, photograph)
    with pytest.raises(InputError, match="one series"):
        read_scan(tmp_path)


def test_an_inverted_radiograph_is_turned_bright_side_up(tmp_path):
    write_file(tmp_path / "a.dcm", PLANES[0], uid.ComputedRadiographyImageStorage, "MONOCHROME1")
    assert read_scan(tmp_path / "a.dcm").array.argmax() == PLANES[0].argmin()
