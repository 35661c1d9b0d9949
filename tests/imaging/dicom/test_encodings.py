import imagecodecs
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from edcp.errors import InputError
from edcp.imaging.read import read_scan
from tests.imaging.dicom.made import PLANES, assert_as_itk, grouped, image, planes_of, save, slices


def lossless_jpeg(pixels, bits, predictor=1):
    space = "RGB" if pixels.ndim == 3 else None
    options = {
        "lossless": True,
        "predictor": predictor,
        "bitspersample": bits,
        "colorspace": space,
        "outcolorspace": space,
    }
    return imagecodecs.jpeg8_encode(pixels, **options)


LOSSLESS = {
    uid.JPEGLosslessSV1: lossless_jpeg,
    uid.JPEGLossless: lambda pixels, bits: lossless_jpeg(pixels, bits, predictor=6),
    uid.JPEGLSLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(pixels, 0, codecformat="j2k", mct=False),
    uid.HTJ2KLossless: lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
}
RAMP = np.add.outer(np.arange(40), 2 * np.arange(48))
COLOUR = np.stack([RAMP, 200 - RAMP, RAMP // 2], axis=-1).astype(np.uint8)


def compressed(file, syntax, *frames):
    file.PixelData, file.file_meta.TransferSyntaxUID = encapsulate([bytes(frame) for frame in frames]), syntax
    file["PixelData"].VR = "OB"
    return file


@pytest.mark.parametrize("syntax", LOSSLESS)
@pytest.mark.parametrize(("offset", "bits"), [(0, 12), (0, 16), (-1000, 12), (-1000, 16)])
def test_lossless_compression_changes_no_value(tmp_path, syntax, offset, bits):
    planes = PLANES[:3].astype(np.int16) + offset if offset else PLANES[:3]
    files = slices(planes, bits=bits)
    for file, plane in zip(files, planes, strict=True):
        codes = plane if syntax in uid.JPEG2000TransferSyntaxes else plane.view(np.uint16) & (2**bits - 1)
        compressed(file, syntax, LOSSLESS[syntax](codes, bits))
    save(files, tmp_path)
    np.testing.assert_array_equal(read_scan(tmp_path).array.T, planes)


@pytest.mark.parametrize("syntax", LOSSLESS)
def test_lossless_compression_changes_no_colour(tmp_path, syntax):
    [path] = save([compressed(image(COLOUR, colour="RGB"), syntax, LOSSLESS[syntax](COLOUR, 8))], tmp_path)
    np.testing.assert_array_equal(read_scan(path).array, COLOUR)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_what_itk_compresses_is_read(tmp_path, compressor):
    planes = PLANES[:1].astype(np.int16) - 1000
    sitk.WriteImage(sitk.GetImageFromArray(planes), tmp_path / "a.dcm", True, compressor=compressor)
    assert sorted(read_scan(tmp_path / "a.dcm").array.ravel()) == sorted(planes.ravel())


def test_lossy_jpeg_of_12_bits_agrees_with_itk(tmp_path):
    pixels = (RAMP * 30).astype(np.uint16)
    frame = imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12)
    [path] = save([compressed(image(pixels, bits=12), uid.JPEGExtended12Bit, frame)], tmp_path)
    np.testing.assert_allclose(read_scan(path).array, sitk.GetArrayFromImage(sitk.ReadImage(path))[0], atol=1)


@pytest.mark.parametrize(
    ("syntax", "colour", "frame"),
    [
        (uid.JPEGBaseline8Bit, "YBR_FULL_422", imagecodecs.jpeg8_encode(COLOUR, 98, subsampling="422")),
        (uid.JPEGExtended12Bit, "YBR_FULL_422", imagecodecs.jpeg8_encode(COLOUR, 98, subsampling="422")),
        (uid.JPEG2000Lossless, "YBR_RCT", imagecodecs.jpeg2k_encode(COLOUR, 0, codecformat="j2k", mct=True)),
        (None, "YBR_FULL", None),
    ],
    ids=range(4),
)
def test_luminance_and_chrominance_become_rgb(tmp_path, syntax, colour, frame):
    file = image(convert_color_space(COLOUR, "RGB", "YBR_FULL"), colour="RGB", PhotometricInterpretation=colour)
    [path] = save([compressed(file, syntax, frame) if syntax else file], tmp_path)
    np.testing.assert_allclose(read_scan(path).array, COLOUR, atol=4)


def test_a_jpeg_that_stops_half_way_is_refused(tmp_path):
    frame = lossless_jpeg(PLANES[0], 16)
    [path] = save([compressed(image(PLANES[0]), uid.JPEGLosslessSV1, frame[: len(frame) // 2])], tmp_path)
    with pytest.raises(InputError, match="truncated"):
        read_scan(path)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_other_transfer_syntaxes_agree_with_itk(tmp_path, syntax):
    planes, paths = np.tile(PLANES[:4], (1, 2, 2)), [tmp_path / str(index) for index in range(4)]
    for file, plane, path in zip(slices(planes), planes, paths, strict=True):
        if syntax == uid.RLELossless:
            file.compress(syntax)
        elif syntax == uid.ExplicitVRBigEndian:
            file.PixelData = plane.byteswap().tobytes()
        file.file_meta.TransferSyntaxUID = syntax
        dcmwrite(path, file, enforce_file_format=True)
    np.testing.assert_array_equal(read_scan(tmp_path).array.T, planes)
    assert_as_itk(read_scan(tmp_path), paths)


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_old_files_need_no_preamble_meta_uids_or_extension(tmp_path, implicit, little):
    for index, file in enumerate(slices(ImageType=["ORIGINAL", "PRIMARY"])):
        file.file_meta, file.PixelData = FileMetaDataset(), PLANES[index].byteswap().tobytes()
        if little:
            file.PixelData = PLANES[index].tobytes()
        del file.SOPClassUID, file.SOPInstanceUID, file.SeriesInstanceUID, file.SamplesPerPixel
        dcmwrite(tmp_path / f"I.{index:03}", file, implicit_vr=implicit, little_endian=little)
    (tmp_path / "README").write_text("Five slices.")
    [series], aside = grouped(tmp_path)
    assert not aside
    np.testing.assert_array_equal(planes_of(series), PLANES[:5])
