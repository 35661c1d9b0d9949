"""CT scanners mark the pixels outside their round field with a value far below air. Few files say which."""

from dataclasses import replace

import numpy as np

from edcp.imaging.scan import Scan

AIR, LOWEST_ON_THE_SCALE = (-1100, -700), -1024
LEAST_AIR_SHARE = 0.01
# Resampling blurs the field's edge, and metal leaves dark streaks.
MOST_SHARE_BELOW_AIR = 0.1


def without_padding(scan: Scan) -> Scan:
    """The padding takes the lowest real value, as it does where a DICOM header names it."""
    if _lowest_corner(scan.array, len(scan.shape)) >= AIR[0]:
        return scan
    scan = replace(scan, array=scan.array.copy(order="K"))
    for channel in scan.channels:
        if (floor := _lowest_real_value(channel)) is not None:
            np.maximum(channel, floor, out=channel)
    return scan


def _lowest_corner(values: np.ndarray, axes: int) -> float:
    """Any box that reaches out of a round field does so with a corner."""
    return float(values[np.ix_(*[[0, -1]] * axes)].min())


def _lowest_real_value(values: np.ndarray) -> np.generic | None:
    """None unless the scan looks like a padded CT: one value in a corner, then hardly any, and then air."""
    if (padding := _lowest_corner(values, values.ndim)) >= AIR[0]:
        return None
    is_real = values != padding
    padded = values.size - (real := np.count_nonzero(is_real))
    below_air = np.count_nonzero(values < AIR[0]) - padded
    air = np.count_nonzero(values < AIR[1]) - padded - below_air
    if air <= LEAST_AIR_SHARE * real or below_air > min(padded, MOST_SHARE_BELOW_AIR * real):
        return None
    return values.dtype.type(LOWEST_ON_THE_SCALE) if below_air else values.min(where=is_real, initial=AIR[1])
