import gzip
import struct
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
from PIL import Image

from edcp.errors import InputError
from edcp.imaging.geometry import whole_box
from edcp.imaging.preprocess import network_input
from edcp.imaging.read import read_mask, read_scan
from edcp.preprocessing import Preprocessing

RANDOM = np.random.default_rng(0)
PALETTE = RANDOM.integers(0, 256, (16, 3), dtype=np.uint8)
INDICES = RANDOM.integers(0, 16, (20, 30), dtype=np.uint8)
COLOUR = PALETTE[INDICES]
GREY = RANDOM.integers(0, 256, (20, 30), dtype=np.uint8)
VOLUME = RANDOM.normal(size=(12, 13, 14)).astype(np.float32)


def with_palette(indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(palette.ravel().tolist())
    return picture


def saved(picture, path, **options):
    picture.save(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.png", "A.PNG", "œil é.tif", "a.TIFF", "a.bmp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_is_the_same_however_it_is_stored(tmp_path, name, mode):
    picture = with_palette(INDICES, PALETTE).convert(mode)
    assert np.array_equal(read_scan(saved(picture, tmp_path / name)).array, COLOUR)


@pytest.mark.parametrize("intensity", [{}, {"intensity": "mean-std", "mean": [0.5] * 3, "std": [0.2] * 3}])
def test_grey_gives_one_input_however_it_is_stored(tmp_path, intensity):
    plain = Image.fromarray(GREY)
    pictures = [plain, *map(plain.convert, ["LA", "RGB", "RGBA", "P"]), Image.fromarray(GREY.astype(np.uint16) * 257)]
    scans = [read_scan(saved(picture, tmp_path / "a.png")) for picture in pictures]
    inputs = [network_input(scan, whole_box(GREY.shape), Preprocessing(size=(16, 16), **intensity)) for scan in scans]
    np.testing.assert_allclose(inputs[1:], [inputs[0]] * 5, atol=1e-5)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_exif_rotation_is_honoured(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    path = saved(Image.fromarray(np.rot90(COLOUR)), tmp_path / name, exif=exif)
    assert np.array_equal(read_scan(path).array, COLOUR)


def test_masks_give_indices_of_a_coloured_palette_and_values_of_a_grey_one(tmp_path):
    assert np.array_equal(read_mask(saved(with_palette(INDICES, PALETTE), tmp_path / "a.png")).array, INDICES)
    greys = PALETTE[:, [0, 0, 0]]
    assert np.array_equal(read_mask(saved(with_palette(INDICES, greys), tmp_path / "b.png")).array, greys[INDICES, 0])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "É.NII.GZ", "a.Nii.Gz"])
def test_a_header_with_only_a_qform_is_followed(tmp_path, name):
    affine = np.array([[0, 0, 1.5, 3], [-1, 0, 0, 4], [0, 2, 0, 5], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(VOLUME[..., None], None)
    image.set_qform(affine, 1)
    data = image.to_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.lower().endswith("gz") else data)
    scan = read_scan(tmp_path / name)
    assert np.array_equal(scan.array, VOLUME)
    np.testing.assert_allclose(scan.affine, affine, atol=1e-5)
    np.testing.assert_allclose(scan.spacing, [1, 2, 1.5], atol=1e-5)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.nii", "a.nii.gz"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    if "nii" in name:
        nibabel.Nifti1Image(VOLUME, np.eye(4)).to_filename(path)
    else:
        Image.fromarray(np.tile(COLOUR, (4, 4, 1))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"(?i){name}: .*truncated"):
        read_scan(path)


@pytest.mark.parametrize("padding", [0, 2**20])
def test_a_changed_byte_in_a_compressed_volume_is_noticed(tmp_path, padding):
    data = bytearray(gzip.compress(nibabel.Nifti2Image(VOLUME, np.eye(4)).to_bytes() + bytes(padding), compresslevel=0))
    (tmp_path / "a.nii.gz").write_bytes(data)
    assert np.array_equal(read_scan(tmp_path / "a.nii.gz").array, VOLUME)
    data[2000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "a.nii.gz")


def test_values_that_cannot_be_used_are_named(tmp_path):
    nibabel.Nifti1Image(np.where(VOLUME > 2, np.nan, VOLUME), np.eye(4)).to_filename(tmp_path / "nan.nii")
    with pytest.raises(InputError, match=r"nan\.nii: .*non-finite"):
        read_scan(tmp_path / "nan.nii")
    nibabel.Nifti1Image(VOLUME, np.eye(4)).to_filename(tmp_path / "soft.nii")
    with pytest.raises(InputError, match="whole-number"):
        read_mask(tmp_path / "soft.nii")


def test_a_stack_of_pages_is_not_taken_for_its_first(tmp_path):
    page = Image.fromarray(GREY)
    with pytest.raises(InputError, match="several pages"):
        read_scan(saved(page, tmp_path / "a.tif", save_all=True, append_images=[page]))


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_pixel_limit_is_checked_from_the_header(tmp_path, side):
    path = saved(Image.fromarray(GREY), tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="limit of 80,000,000 pixels"):
        read_scan(path)


def test_the_voxel_limit_is_checked_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match="2000x2000x2000 is over the limit"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("factor", [1, 4, 16, 257])
def test_16_bit_colour_keeps_its_low_byte(tmp_path, name, factor):
    imagecodecs.imwrite(tmp_path / name, COLOUR.astype(np.uint16) * factor)
    np.testing.assert_array_equal(read_scan(tmp_path / name).array, COLOUR.astype(int) * (factor % 256))


def test_16_bit_colour_honours_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    deep = COLOUR.astype(np.uint16) * 16
    data, chunk = bytes(imagecodecs.png_encode(np.rot90(deep).copy())), b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:33] + chunk + data[33:])
    np.testing.assert_array_equal(read_scan(tmp_path / "a.png").array, deep)


@pytest.mark.parametrize("compression", ["none", "lzw"])
def test_a_16_bit_tiff_may_store_its_colours_as_planes(tmp_path, compression):
    deep = COLOUR.astype(np.uint16) * 16
    planes = np.moveaxis(deep, -1, 0).copy()
    data = imagecodecs.tiff_encode(planes, photometric="rgb", planarconfig="separate", compression=compression)
    (tmp_path / "a.tif").write_bytes(data)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").array, deep)
