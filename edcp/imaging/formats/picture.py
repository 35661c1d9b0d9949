"""Pictures, upright and at their full depth. Pillow tells the format from the content, and decodes those of 8 bits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from edcp.imaging.formats import netpbm, png
from edcp.imaging.mask_values import border, colour_values
from edcp.imaging.scan import MAX_PIXELS, Scan, require_within_limit

PILLOW_FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM"]
TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO = 0
# For each value of the orientation tag: whether rows and columns swap, and then the directions of both.
TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def read_picture(path: Path, as_mask: bool) -> Scan:
    """The array may still have an alpha channel."""
    # Given a name, Pillow maps a plain TIFF into memory, and scrambles one whose tag swaps rows and columns.
    with path.open("rb") as file:
        if file.read(4) in TIFF_MARKS:
            from edcp.imaging.formats.tiff import read_deep_tiff

            if found := read_deep_tiff(path, as_mask):
                return _upright(*found)
        try:
            picture = Image.open(file, formats=PILLOW_FORMATS)
        except Image.DecompressionBombError as error:
            raise ValueError(f"the picture is over the limit of {MAX_PIXELS:,} pixels") from error
        except OSError as error:
            raise ValueError("the file is truncated, or is not a picture") from error
        require_within_limit(picture.size)
        if picture.format in ("PNG", "GIF", "WEBP") and getattr(picture, "is_animated", False):
            raise ValueError("an animation is not one picture; save its frames apart")
        scan = png.read_deep_colour(path, picture) or netpbm.read_unscaled(path, picture) or _decoded(picture, as_mask)
        # Pillow has turned a TIFF by now, and dropped its tag.
        return _upright(scan, picture.getexif().get(ExifTags.Base.Orientation, 1))


def _upright(scan: Scan, orientation: int) -> Scan:
    if orientation not in TURNS:
        return scan
    swapped, rows, columns = TURNS[orientation]
    array = scan.array.swapaxes(0, swapped)[::rows, ::columns]
    # Moving each pixel's channels as one item is several times quicker.
    if array.ndim == 3 and array.strides[2] == array.itemsize:
        return replace(scan, array=array.view(f"V{array.shape[2] * array.itemsize}").copy().view(array.dtype))
    return replace(scan, array=array.copy())


def _decoded(picture: ImageFile.ImageFile, as_mask: bool) -> Scan:
    if as_mask and picture.mode == "P":
        return _indexed_mask(picture)
    if as_mask and picture.mode in ("1", "L"):
        return Scan(_grey_mask(picture))
    as_stored = picture.mode in ("L", "LA", "RGB", "RGBA", "F") or picture.mode.startswith("I")
    return Scan(
        np.asarray(picture if as_stored else picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    )


def _grey_mask(picture: ImageFile.ImageFile) -> np.ndarray:
    """Some programs mark a TIFF as white-is-zero only to show labels in black, and others invert the values too."""
    values, white = np.asarray(picture).astype(np.uint8, copy=False), 1 if picture.mode == "1" else 255
    is_inverted = getattr(picture, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
    return white - values if is_inverted and np.mean(border(values) == white) > 0.5 else values


def _indexed_mask(picture: Image.Image) -> Scan:
    """A grey palette holds the values. The indices do where it has colours, or leaves labels black."""
    indices = np.asarray(picture)
    listed = np.reshape(picture.getpalette() or [], (-1, 3))
    palette = np.pad(colour_values(listed), (0, 256 - len(listed)))
    used = palette[np.flatnonzero(picture.histogram())]
    edge = border(indices)
    if used.max() > 255 and np.mean((edge > 0) & (palette[edge] == 0)) > 0.5:
        return Scan(palette[indices])  # a background that is not index 0: a converter chose the indices
    if used.max() > 255 or np.count_nonzero(used == used.min()) > 1:
        return Scan(indices, palette=palette)
    return Scan(
        np.asarray(picture.convert("RGBA")) if picture.has_transparency_data else palette.astype(np.uint8)[indices]
    )
