"""How a scan becomes a network's input."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from edcp.settings import Settings

TEMPLATE_SIDE = 16


class Calibration(Settings):
    """What the training crops looked like, so that a scan with no labels can be cropped alike.

    `share` is the labelled structure's extent over the crop's, and `millimetres` the extent of a volume's crop.
    `template` is the mean crop in grey, shrunk to TEMPLATE_SIDE along each axis and flattened.
    """

    share: float = Field(gt=0, le=1)
    millimetres: tuple[PositiveFloat, ...] | None = None
    template: tuple[float, ...] | None = Field(default=None, repr=False)


class Preprocessing(Settings):
    """The steps are: orient, crop, resize, scale the intensities. docs/preprocessing.md explains each key."""

    layout: Literal["picture", "slices", "volume"] = "picture"
    channels: PositiveInt = 3
    size: tuple[PositiveInt, ...]

    crop: Literal["none", "centre", "labels"] = "none"
    crop_side: PositiveInt | None = None
    crop_margin: float = Field(default=0.1, ge=0)
    finder: Literal["windows", "optic-disc"] = "windows"
    calibration: Calibration | None = None

    intensity: Literal["min-max", "percentile", "z-score", "window", "mean-std"] = "min-max"
    percentile: float = Field(default=99.5, gt=0, le=100)
    clip_top: float = Field(default=0, ge=0, lt=1)
    window: tuple[float, float] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[PositiveFloat, ...] | None = None

    slice_step: PositiveInt = 1
    labelled_slices_only: bool = False

    @model_validator(mode="after")
    def check_geometry(self) -> Self:
        axes = 3 if self.layout == "volume" else 2
        if len(self.size) != axes:
            raise ValueError(f"size needs {axes} numbers for the layout '{self.layout}'")
        if self.crop == "centre" and self.crop_side is None:
            raise ValueError("crop 'centre' needs crop_side")
        if self.finder == "optic-disc" and self.layout != "picture":
            raise ValueError("the finder 'optic-disc' needs the layout 'picture'")
        if self.layout != "slices" and (self.slice_step > 1 or self.labelled_slices_only):
            raise ValueError("slice_step and labelled_slices_only need the layout 'slices'")
        return self

    @model_validator(mode="after")
    def check_intensity(self) -> Self:
        if (self.intensity == "window") != (self.window is not None):
            raise ValueError("intensity 'window' and window go together")
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("window is [lowest, highest]")
        expected = self.channels if self.intensity == "mean-std" else 0
        if not len(self.mean or ()) == len(self.std or ()) == expected:
            raise ValueError("intensity 'mean-std', mean and std go together, with one value for each channel")
        return self
