"""The mark in every image that edcp writes: a checksum of its pixels, so that any correction voids it."""

import gzip
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from zlib_ng import zlib_ng

from edcp.errors import InputError, blamed_on
from edcp.imaging.read import read_mask

MARK = re.compile(rb"predicted by edcp, crc32 [0-9a-f]{8}")
HEADER_BYTES = 4096
PROBABILITY = b"probability"


def mark(pixels: np.ndarray) -> str:
    """`pixels` has the axis that varies fastest in the file last."""
    return f"predicted by edcp, crc32 {zlib_ng.crc32(np.ascontiguousarray(pixels, np.uint8).data):08x}"


def png_mark(pixels: np.ndarray) -> PngInfo:
    info = PngInfo()
    info.add_text("Software", mark(pixels))
    return info


def is_marked(path: Path) -> bool:
    """Whether edcp wrote these very pixels, whatever the file is now called. Only a file with a mark is decoded."""
    with suppress(InputError), blamed_on(path):
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = file.read(HEADER_BYTES)
        if found := MARK.search(start):
            return found[0].decode() == mark(_pixels(path, start))
    return False


def _pixels(path: Path, start: bytes) -> np.ndarray:
    if start.startswith(b"\x89PNG"):
        with Image.open(path) as picture:
            return np.asarray(picture)
    if start[128:132] == b"DICM":
        from pydicom import dcmread

        return np.frombuffer(dcmread(path).PixelData, np.uint8)
    if PROBABILITY in start:
        from nibabel import Nifti1Image

        return Nifti1Image.from_filename(path).dataobj.get_unscaled().T  # type: ignore[attr-defined]
    return read_mask(path).array.T
