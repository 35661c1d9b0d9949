"""TIFF that is signed or has more than 8 bits.

Pillow drops a byte's sign, cuts colour to 8 bits, leaves white-is-zero inverted, and opens few floats.
"""

from pathlib import Path

import numpy as np
from tifffile import FILETYPE, PHOTOMETRIC, TiffFile, TiffFileError

from edcp.imaging.scan import Scan, require_within_limit
from edcp.imaging.values import unstretched, white_of

GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


def read_deep_tiff(path: Path, as_mask: bool) -> tuple[Scan, int] | None:
    """The picture as stored and its orientation tag, or None for a file that Pillow reads well."""
    try:
        with TiffFile(path) as file:
            if not file.pages:
                raise TiffFileError("no page")
            page = file.pages.first
            if _is_stack(file):
                raise ValueError("a TIFF of several pages is not one picture; save a volume as NIfTI")
            bits = int(np.max(page.bitspersample))
            is_signed_byte = page.dtype == np.int8 and not as_mask
            if (bits <= 8 and not is_signed_byte) or page.photometric not in (*GREYS, PHOTOMETRIC.RGB):
                return None
            require_within_limit((page.imagelength, page.imagewidth))
            if page.samplesperpixel > 4 or page.dtype is None or page.dtype.kind not in "iuf":
                raise ValueError("a TIFF must hold real numbers, in grey or RGB")
            if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.filehandle.size:
                raise TiffFileError("its pixels run past its end")
            array = page.asarray(maxworkers=1)
            orientation, highest = int(page.tags.valueof("Orientation", 1)), page.tags.valueof("MaxSampleValue", 0)
    except TiffFileError as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    if "S" in page.axes:
        array = unstretched(np.moveaxis(array, page.axes.index("S"), -1))
    white = _stated_white(array, bits, int(np.max(highest)))
    black = 0
    if is_signed_byte:
        # As in DICOM, most signed pictures leave their negative half unused.
        black, white = -128 if array.min() < -127 / 16 else 0, 127
        array = array.astype(np.int16)
    if page.photometric == PHOTOMETRIC.MINISWHITE and not as_mask:
        white = white or white_of(array)
        grey = np.atleast_3d(array)[..., 0]
        np.subtract(array.dtype.type(black + white), grey, out=grey)
    return Scan(array, white=white, black=black), orientation


def _is_stack(file: TiffFile) -> bool:
    """ITK and document scanners mark each page as a page. ImageJ lists only the first of a large stack."""
    page, images = file.pages.first, (file.imagej_metadata or {}).get("images", 1)
    # A page that was split off a stack may keep the stack's description.
    if page.imagedepth > 1 or page.nbytes < images * page.nbytes <= file.filehandle.size:
        return True
    return any(not other.aspage().subfiletype & (FILETYPE.REDUCEDIMAGE | FILETYPE.MASK) for other in file.pages[1:])


def _stated_white(array: np.ndarray, bits: int, highest: int) -> float | None:
    """MaxSampleValue is a depth only if it is all ones; otherwise it is a statistic."""
    depth = bits if bits % 8 else highest.bit_length() if highest & (highest + 1) == 0 else 0
    return float(2**depth - 1) if array.dtype == np.uint16 and 8 < depth < 16 and array.max() < 2**depth else None
