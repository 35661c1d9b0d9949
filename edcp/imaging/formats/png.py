"""PNG of 16-bit colour. Pillow keeps only the high byte, which of a 10-bit camera's values is almost nothing."""

from pathlib import Path

import numpy as np
from PIL import ImageFile

from edcp.imaging.scan import Scan
from edcp.imaging.values import unstretched


def read_deep_colour(path: Path, picture: ImageFile.ImageFile) -> Scan | None:
    if picture.format != "PNG" or picture.mode not in ("RGB", "RGBA") or ";16" not in str(picture.tile[0].args):
        return None
    import imagecodecs

    return Scan(unstretched(np.asarray(imagecodecs.png_decode(path.read_bytes()))))
