"""NRRD files, with their voxels attached (.nrrd) or beside them (.nhdr)."""

import itertools
from dataclasses import replace
from pathlib import Path

from edcp.imaging.formats.itk import header_lines, named_files, read_with_itk
from edcp.imaging.scan import Scan

SUFFIXES = (".nrrd", ".nhdr")
SLICER_KEYS = ("segment0_", "segmentation_")


def read_nrrd(path: Path) -> Scan:
    fields, _ = _header(path)
    # ITK takes every unit for a millimetre.
    units = (fields.get("spaceunits") or fields.get("units", "")).replace('"', " ").split()
    scan = read_with_itk(path, "NrrdImageIO", units[0] if units else "mm")
    is_slicers = path.name.lower().endswith(".seg.nrrd") or any(key.startswith(SLICER_KEYS) for key in fields)
    return replace(scan, may_be_cropped=is_slicers)


def data_files(header: Path) -> list[Path]:
    return _header(header)[1]


def _header(path: Path) -> tuple[dict[str, str], list[Path]]:
    fields, files = {}, []
    with path.open("rb") as file:
        lines = itertools.takewhile(bool, header_lines(file))
        for line in lines:
            key, _, value = line.partition(": ")
            fields[key := key.replace(" ", "").lower()] = value
            if key == "datafile":
                files = named_files(path, value.strip(), lines)
    return fields, files
