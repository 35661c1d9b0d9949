"""A scan's channels as an imported model takes them, with their values untouched."""

import numpy as np

from edcp.imaging.preprocess import LUMA, require_layout
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing


def channels_of(scan: Scan, settings: Preprocessing) -> list[np.ndarray]:
    require_layout(scan, settings)
    if scan.array.shape == scan.shape:
        return [scan.array] * settings.channels
    return list(np.moveaxis(scan.array, -1, 0)) if scan.array.shape[-1] == settings.channels else [scan.array @ LUMA]
