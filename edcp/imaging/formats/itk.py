"""What NRRD and MetaImage share: a header of text, and ITK as their reader."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edcp.imaging.scan import Scan, volume_shape

MAX_HEADER_BYTES = 2**24
UNITS = {"m": ("meter", 1), "cm": ("mm", 10), "um": ("micron", 1), "µm": ("micron", 1), "micron": ("micron", 1)}


def read_with_itk(path: Path, kind: str, unit: str) -> Scan:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(kind)
    try:
        # SimpleITK ends the process on a name that is not UTF-8.
        reader.SetFileName(str(path).encode().decode())
        reader.ReadImageInformation()
        axes = reader.GetDimension()
        shape = volume_shape((*(*reader.GetSize(), 1)[: max(axes, 3)], reader.GetNumberOfComponents()))
        image = reader.Execute()
    except UnicodeError as error:
        raise ValueError("the path is not UTF-8; rename the file") from error
    except RuntimeError as error:
        cause = re.sub(r"^.*(\[nrrd\] \w+|\(0x\w+\)): |\s*Reason:.*", "", str(error).strip(), flags=re.DOTALL)
        raise ValueError(f"the file is truncated, damaged or of an unknown kind ({cause})") from error
    array = SimpleITK.GetArrayFromImage(image)
    if array.dtype.kind not in "iuf":
        raise ValueError("the file must hold real numbers")
    array = array.transpose(*reversed(range(axes)), *range(axes, array.ndim)).reshape(shape)
    name, factor = UNITS.get(unit.removesuffix("s"), ("mm", 1))
    affine, placed = np.eye(4), min(axes, 3)
    affine[:placed, :placed] = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing())[:placed, :placed]
    affine[:placed, 3] = image.GetOrigin()[:placed]
    return Scan(array, np.diag([-factor, -factor, factor, 1]) @ affine, name, is_flat=axes == 2)


def header_lines(file: BinaryIO) -> Iterator[str]:
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        yield os.fsdecode(line).strip()


def named_files(header: Path, value: str, following: Iterable[str]) -> list[Path]:
    """One name, `LIST` with the names on the lines that follow, or a pattern with its first, last and step."""
    names: Iterable[str] = [value]
    if re.fullmatch(r"LIST( +\w+)?", value):
        names = filter(None, following)
    elif match := re.fullmatch(r"(.*%\d{0,2}d\S*) +(-?\d+) +(-?\d+) +(-?\d+)( +\d+)?", value):
        first, last, step = map(int, match.groups()[1:4])
        names = (match[1] % number for number in range(first, last + (1 if step > 0 else -1), step))
    files, checked = itertools.tee(header.parent / name for name in names)
    if missing := next((file for file in checked if not file.is_file()), None):
        raise ValueError(f"its data file {missing} is missing")
    return list(files)
