"""A decoded image, and the limits on its size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

MAX_PIXELS = 80_000_000
MAX_VOXELS = 512 * 512 * 2048
MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


@dataclass(frozen=True)
class Scan:
    """A picture is (H, W) or (H, W, 3). A volume is (X, Y, Z) or (X, Y, Z, C), and its affine leads to RAS space.

    `white` is the value of white where the file states one, as DICOM does with 12 bits stored in 16.
    `black` is not zero where a DICOM picture is signed, or has an intercept.
    `header` holds the fields that place a NIfTI file, for its mask to repeat. `is_flat` marks a file of two axes.
    `slice_of` is the volume of one slice that a picture shows. `palette` has the colours of a mask's indices.
    `extents` has black and white for each channel, where they came in a file each.
    A mask that `may_be_cropped` comes from a program that saves only the box round its labels.
    `patient` is the ID that a DICOM file states.
    """

    array: np.ndarray
    affine: np.ndarray | None = None
    unit: str = "mm"
    white: float | None = None
    black: float = 0.0
    header: Mapping[str, np.ndarray] | None = None
    is_flat: bool = False
    slice_of: "Scan | None" = None
    palette: np.ndarray | None = None
    extents: tuple[tuple[float, float], ...] = ()
    may_be_cropped: bool = False
    patient: str = field(default="", repr=False)

    @property
    def is_volume(self) -> bool:
        return self.affine is not None

    @property
    def full_scale(self) -> float:
        """The value of white, to which a fixed mean and standard deviation refer."""
        if self.is_volume:
            return 1.0
        return self.white or (float(np.iinfo(self.array.dtype).max) if self.array.dtype.kind == "u" else 1.0)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid, without the channels."""
        return self.array.shape[: 3 if self.is_volume else 2]

    @property
    def channels(self) -> np.ndarray:
        """A view whose first axis is the channels."""
        return self.array[None] if self.array.shape == self.shape else np.moveaxis(self.array, -1, 0)

    @property
    def millimetres_per_unit(self) -> float:
        return MILLIMETRES.get(self.unit, 1.0)

    @property
    def spacing(self) -> np.ndarray | None:
        """Millimetres between voxels along each axis."""
        if self.affine is None:
            return None
        return np.linalg.norm(self.affine[:3, :3], axis=0) * self.millimetres_per_unit


def require_within_limit(shape: Sequence[int]) -> None:
    limit, unit = (MAX_PIXELS, "pixels") if len(shape) == 2 else (MAX_VOXELS, "voxels")
    if math.prod(shape) > limit:
        raise ValueError(f"{describe_shape(shape)} is over the limit of {limit:,} {unit}")


def describe_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def volume_shape(stored: Sequence[int]) -> tuple[int, ...]:
    """Three axes and perhaps one of channels, within the limits."""
    shape = (*stored, 1, 1)[:3] + tuple(side for side in stored[3:] if side != 1)
    if len(shape) > 4:
        raise ValueError(f"{describe_shape(stored)} has too many axes for a volume")
    require_within_limit(shape)
    if shape[2] == 1:
        require_within_limit(shape[:2])
    return shape
