"""One picture gives one input, whatever holds it."""

import imagecodecs
import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image, ImageOps

from edcp.errors import InputError
from edcp.imaging.read import read_mask, read_scan

COLOUR = np.random.default_rng(0).integers(0, 256, (10, 14, 3), dtype=np.uint8)
GREY = COLOUR[..., 0].copy()


def deep(array, white):
    return np.rint(array / 255 * white).astype(np.uint16)


def brightness(path):
    scan = read_scan(path)
    return scan.array / scan.full_scale


def netpbm(path, array, white, plain=False):
    mark = (2 if plain else 5) + (array.ndim == 3)
    data = (
        " ".join(map(str, array.ravel())).encode() if plain else array.astype(">u2" if white > 255 else "u1").tobytes()
    )
    path.write_bytes(b"P%d\n# note\n14 10\n%d\n" % (mark, white) + data)
    return path


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_any_depth_has_the_same_brightness(tmp_path, pixels, white):
    stored, kind = deep(pixels, white), "rgb" if pixels.ndim == 3 else "minisblack"
    imagecodecs.imwrite(tmp_path / "a.png", stored)
    for dtype in ("<u2", ">u2", "i4", "f4", "f8"):
        tifffile.imwrite(
            tmp_path / f"{np.dtype(dtype).name}{len(dtype)}{ord(dtype[0])}.tif", stored.astype(dtype), photometric=kind
        )
    tifffile.imwrite(tmp_path / "unit.tif", pixels / 255, photometric=kind)
    netpbm(tmp_path / "a.pnm", stored, white)
    netpbm(tmp_path / "plain.pnm", stored, white, plain=True)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(brightness(path), pixels / 255, atol=1e-3, err_msg=path.name)


def test_a_stated_depth_holds_for_a_dark_picture(tmp_path):
    dark = deep(GREY, 500)
    tifffile.imwrite(tmp_path / "a.tif", dark, extratags=[(281, "H", 1, 4095)])
    assert (
        read_scan(tmp_path / "a.tif").full_scale == read_scan(netpbm(tmp_path / "a.pgm", dark, 4095)).full_scale == 4095
    )


@pytest.mark.parametrize("stored", [255 - GREY, deep(255 - GREY, 65535), deep(255 - GREY, 4095), 1 - GREY / 255])
def test_white_may_be_zero(tmp_path, stored):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    np.testing.assert_allclose(brightness(tmp_path / "a.tif"), GREY / 255, atol=1e-3)


@pytest.mark.parametrize(("name", "mode"), [("a.tif", "CMYK"), ("a.webp", "RGB"), ("a.gif", "P"), ("a.ppm", "RGB")])
def test_colour_in_other_containers(tmp_path, name, mode):
    Image.fromarray(COLOUR).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(read_scan(tmp_path / name).array, COLOUR)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_what_a_transparent_pixel_hides_does_not_matter(tmp_path, name):
    Image.fromarray(np.dstack([COLOUR, (GREY > 99) * np.uint8(255)])).save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(read_scan(tmp_path / name).array, COLOUR * (GREY > 99)[..., None])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_holds_in_every_format(tmp_path, orientation):
    def upright(pixels):
        picture = Image.fromarray(pixels)
        picture.getexif()[0x0112] = orientation
        return np.asarray(ImageOps.exif_transpose(picture))

    exif = Image.Exif()
    exif[0x0112] = orientation
    for name, options in [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.webp", {})]:
        for pixels in (GREY, COLOUR, deep(GREY, 4095))[: 2 if "webp" in name else 3]:
            Image.fromarray(pixels).save(tmp_path / name, exif=exif, lossless=True, **options)
            np.testing.assert_array_equal(read_scan(tmp_path / name).array, upright(pixels))
            if pixels.ndim == 2:
                np.testing.assert_array_equal(read_mask(tmp_path / name).array, upright(pixels))
    tifffile.imwrite(tmp_path / "a.tif", COLOUR.astype(np.uint16) * 4, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").array // 4, upright(COLOUR))
    Image.fromarray(COLOUR).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_array_equal(
        read_scan(tmp_path / "a.jpg").array, upright(np.asarray(Image.open(tmp_path / "a.jpg")))
    )


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_an_animation_is_not_taken_for_its_first_frame(tmp_path, name):
    Image.fromarray(GREY).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(InputError, match="animation"):
        read_scan(tmp_path / name)


def test_a_thumbnail_is_not_a_page(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    tifffile.imwrite(tmp_path / "a.tif", GREY[::2, ::2], append=True, subfiletype=1)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").array, GREY)


def test_the_limit_is_checked_before_decoding(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 9000 9000 4095 ")
    Image.fromarray(GREY).save(tmp_path / "a.gif")
    data = (tmp_path / "a.gif").read_bytes()
    (tmp_path / "a.gif").write_bytes(data[:6] + (9000).to_bytes(2, "little") * 2 + data[10:])
    tifffile.imwrite(tmp_path / "a.tif", shape=(9000, 9000), dtype="u2")
    Image.fromarray(GREY).save(tmp_path / "a.webp", lossless=True)
    data = (tmp_path / "a.webp").read_bytes()
    (tmp_path / "a.webp").write_bytes(data[:21] + (8999 | 8999 << 14).to_bytes(4, "little") + data[25:])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="9000x9000 is over the limit"):
            read_scan(path)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.ppm", "deep.pgm", "deep.tif"])
def test_a_truncated_picture_is_named(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(
        np.tile(deep(GREY, 4095) if "deep" in name else COLOUR, (4, 4, 1)[: 2 if "deep" in name else 3])
    ).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        read_scan(path)


@pytest.mark.parametrize("kind", [np.int16, np.uint32])
def test_white_is_never_past_the_top_of_the_type(tmp_path, kind):
    shares = np.linspace(0, 0.9, 64).reshape(8, 8)
    tifffile.imwrite(tmp_path / "a.tif", (shares * np.iinfo(kind).max).astype(kind))
    scan = read_scan(tmp_path / "a.tif")
    np.testing.assert_allclose(scan.array / scan.full_scale, shares, atol=0.01)


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize(("black", "steps"), [(-128, 255), (0, 127)])
def test_signed_bytes_run_from_black_to_white(tmp_path, photometric, black, steps):
    shown = GREY / 255
    stored = np.rint((shown if photometric == "minisblack" else 1 - shown) * steps + black).astype(np.int8)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric=photometric)
    scan = read_scan(tmp_path / "a.tif")
    np.testing.assert_allclose((scan.array - scan.black) / (scan.full_scale - scan.black), shown, atol=0.004)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_the_stacks_of_itk_and_imagej_are_not_taken_for_their_first_page(tmp_path, kind):
    stack = np.stack([GREY] * 5).astype(kind)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(stack), tmp_path / "itk.tif")
    tifffile.imwrite(tmp_path / "imagej.tif", stack, imagej=True, truncate=True)
    for name in ("itk.tif", "imagej.tif"):
        with pytest.raises(InputError, match="several pages"):
            read_scan(tmp_path / name)


def test_a_page_split_off_an_imagej_stack_is_a_picture(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.tif", description="ImageJ=1.54f\nimages=50\nslices=50\n")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").array, GREY)
