"""A scan's channels as an imported model takes them, with their values untouched."""

import numpy as np

from edcp.imaging.preprocess import LUMA
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing


def channels_of(scan: Scan, settings: Preprocessing) -> list[np.ndarray]:
    channels = list(np.moveaxis(scan.array, -1, 0)) if scan.array.shape != scan.shape else [scan.array]
    if len(channels) == 1 and settings.repeats_grey:
        return channels * settings.channels
    if (len(channels), settings.channels) == (3, 1) and not scan.is_volume:
        return [scan.array @ LUMA]
    if len(channels) != settings.channels:
        raise ValueError(f"the image has {len(channels)} channels, but the model takes {settings.channels}")
    return channels
