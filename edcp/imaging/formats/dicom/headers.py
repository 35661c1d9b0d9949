"""Opening a DICOM file, and telling from its header whether it is a scan."""

import re
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread, uid
from pydicom.errors import BytesLengthException

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
LOCALIZER = "a localizer, not a scan"
SCANNERS = ("CT", "MR", "PT", "NM")
SCREEN_TYPES = re.compile(r"SCREEN|DOSE|\bPROT\b")
SCREEN_NAMES = re.compile("dose.?(info|record|summary)|patient protocol|report|screen.?(save|shot|cap)", re.IGNORECASE)
SCAN_CLASSES = re.compile("Image Storage|Volume Storage|Parametric Map")
BARE_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

# Such a file is reported as truncated.
warnings.filterwarnings("ignore", "End of file reached before delimiter", module="pydicom")


def open_file(path: Path) -> Dataset:
    """The pixels stay on disk until they are asked for. What old files leave out is filled in."""
    try:
        # pydicom gives nothing of a file whose compressed pixels are cut off, but its header names its series.
        header = dcmread(path, defer_size=4096, force=True) or dcmread(path, stop_before_pixels=True, force=True)
    except (PermissionError, FileNotFoundError):
        raise
    except (EOFError, OSError, struct.error, zlib.error, BytesLengthException) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    if not header.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = header.original_encoding
        header.file_meta.TransferSyntaxUID = BARE_SYNTAXES[bool(implicit), bool(little_endian)]
    for keyword, default in [("SamplesPerPixel", 1), ("PhotometricInterpretation", "MONOCHROME2")]:
        if keyword not in header and has_pixels(header):
            setattr(header, keyword, default)
    return header


def has_pixels(header: Dataset) -> bool:
    return any(keyword in header for keyword in PIXEL_KEYWORDS)


def words(value: Any) -> tuple[str, ...]:
    """The values of an element that may have none, one or several."""
    return (value,) if isinstance(value, str) else tuple(value or ())


def why_no_scan(header: Dataset) -> str:
    """What the file is instead, or '' for a scan and for what is left of one."""
    if header.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        return "an index of files (DICOMDIR), not a scan"
    # The instance follows the class, so the class was not cut short.
    kind = uid.UID(header.get("SOPClassUID") or "") if "SOPInstanceUID" in header else None
    if kind and kind.type == "SOP Class" and not SCAN_CLASSES.search(kind.name):
        return f"not a scan ({kind.name.removesuffix(' Storage')})"
    if not has_pixels(header):
        return "a maker's private data, not a scan" if kind and kind.is_private and "Rows" not in header else ""
    image_type = words(header.get("ImageType"))
    if "LOCALIZER" in image_type:
        return LOCALIZER
    if header.get("Modality") in SCANNERS and _is_screen(header, image_type):
        return "a dose report or another saved screen, not a scan"
    return ""


def is_mosaic(header: Dataset) -> bool:
    """Siemens tiles the slices of a volume in one image. Either of its two marks may have been removed."""
    counts_tiles = 0x0019100A in header and header.get(0x00190010) and header[0x00190010].value == "SIEMENS MR HEADER"
    return bool(counts_tiles) or "MOSAIC" in words(header.get("ImageType"))


def _is_screen(header: Dataset, image_type: tuple[str, ...]) -> bool:
    if "SCREEN SAVE" in image_type:
        return True
    if "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header:
        return False
    is_capture = header.get("SOPClassUID") == uid.SecondaryCaptureImageStorage
    named = is_capture and SCREEN_NAMES.search(str(header.get("SeriesDescription")))
    return bool(named or SCREEN_TYPES.search(" ".join(image_type)))
