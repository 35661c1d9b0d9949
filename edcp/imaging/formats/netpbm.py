"""PGM and PPM whose white is not 255. Pillow stretches those, which changes labels, and cuts colour to 8 bits."""

from pathlib import Path

import numpy as np
from PIL import ImageFile

from edcp.imaging.scan import Scan
from edcp.imaging.values import unstretched


def read_unscaled(path: Path, picture: ImageFile.ImageFile) -> Scan | None:
    if picture.format != "PPM" or picture.mode not in ("L", "I", "RGB"):
        return None
    decoder, _, start, arguments = picture.tile[0]
    if decoder == "raw" or not isinstance(arguments, tuple):
        return None
    white = arguments[-1]
    kind, shape = np.dtype("u1" if white < 256 else "u2"), (picture.height, picture.width, len(picture.getbands()))
    count = int(np.prod(shape))
    if decoder == "ppm_plain":
        with path.open("rb") as file:
            file.seek(start)
            values = np.fromfile(file, kind, count, sep=" ")
    else:
        values = np.fromfile(path, kind.newbyteorder(">"), count, offset=start).astype(kind)
    if values.size < count:
        raise ValueError("the file is truncated")
    array = values.reshape(shape)
    # The largest value that the type holds says nothing about the depth.
    return Scan(unstretched(array)) if white == 65535 else Scan(array, white=float(white))
