"""How a scan becomes a network's input."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from edcp.settings import Settings

TEMPLATE_SIDE = 16
AXIS_CODES = re.compile("(?=.*[RL])(?=.*[AP])(?=.*[SI])...")

ChannelName = Annotated[str, Field(pattern=r"^\w([\w .+-]{0,38}[\w+])?$")]


class Calibration(Settings):
    """What the training crops looked like, so that a scan with no labels can be cropped alike.

    `share` is the labelled structure's extent over the crop's, and `millimetres` the extent of a volume's crop.
    `template` is the mean crop in grey, shrunk to TEMPLATE_SIDE along each axis and flattened.
    """

    share: float = Field(gt=0, le=1)
    millimetres: tuple[PositiveFloat, ...] | None = None
    template: tuple[float, ...] | None = Field(default=None, repr=False)


class Preprocessing(Settings):
    """The steps are: orient, crop, resample, scale the intensities. docs/preprocessing.md explains each key."""

    layout: Literal["picture", "slices", "volume"] = "picture"
    channels: PositiveInt = 3
    channel_names: tuple[ChannelName, ...] = ()
    repeat_grey: bool | None = None
    axes: str = "SAR"
    size: tuple[PositiveInt, ...] | None = None
    spacing: tuple[PositiveFloat | None, ...] | None = None

    crop: Literal["none", "centre", "labels"] = "none"
    crop_side: PositiveInt | None = None
    crop_margin: float = Field(default=0.1, ge=0)
    finder: Literal["windows", "optic-disc"] = "windows"
    calibration: Calibration | None = None

    intensity: Literal["min-max", "percentile", "z-score", "window", "mean-std"] = "min-max"
    per_channel: bool | None = None
    nonzero: bool = False
    percentile: float = Field(default=99.5, gt=0, le=100)
    from_zero: bool = False
    clip_top: float = Field(default=0, ge=0, lt=1)
    window: tuple[float, float] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[PositiveFloat, ...] | None = None

    slice_step: PositiveInt = 1
    labelled_slices_only: bool = False

    @property
    def spatial_dims(self) -> int:
        return 3 if self.layout == "volume" else 2

    @property
    def repeats_grey(self) -> bool:
        """Whether one channel may fill them all. Unless told, only a 2D network's three can be red, green and blue."""
        in_colour = self.channels == 3 and self.layout != "volume" and not self.channel_names
        return in_colour if self.repeat_grey is None else self.repeat_grey

    @property
    def scales_each_channel(self) -> bool:
        return bool(self.channel_names) if self.per_channel is None else self.per_channel

    @model_validator(mode="before")
    @classmethod
    def fill_channels(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if (names := values.get("channel_names")) and isinstance(names, list | tuple):
            return values | {"channels": len(names)}
        # A task that does not count its channels cannot mean three sequences.
        return (
            {"repeat_grey": True} | values if values.get("layout") == "volume" and "channels" not in values else values
        )

    @model_validator(mode="after")
    def check_channels(self) -> Self:
        if len({name.casefold() for name in self.channel_names}) < len(self.channel_names):
            raise ValueError("channel_names has a name twice")
        if self.channel_names and self.repeat_grey:
            raise ValueError("repeat_grey would copy one sequence into all of channel_names")
        return self

    @model_validator(mode="after")
    def check_grid(self) -> Self:
        for name, values in (("size", self.size), ("spacing", self.spacing)):
            if values is not None and len(values) != self.spatial_dims:
                raise ValueError(f"{name} needs {self.spatial_dims} numbers for the layout '{self.layout}'")
        if self.axes not in ("stored", "reversed") and not AXIS_CODES.fullmatch(self.axes):
            raise ValueError("axes is stored, reversed, or one letter each of R or L, A or P, and S or I, such as RAS")
        if self.layout == "picture" and (self.spacing or self.axes not in ("SAR", "stored")):
            raise ValueError("spacing and axes need the layout 'slices' or 'volume'")
        return self

    @model_validator(mode="after")
    def check_geometry(self) -> Self:
        if self.crop == "centre" and self.crop_side is None:
            raise ValueError("crop 'centre' needs crop_side")
        if self.crop == "labels" and self.layout != "picture" and (self.spacing or self.axes != "SAR"):
            raise ValueError("crop 'labels' takes neither spacing nor axes")
        if self.finder == "optic-disc" and self.layout != "picture":
            raise ValueError("the finder 'optic-disc' needs the layout 'picture'")
        if self.layout != "slices" and (self.slice_step > 1 or self.labelled_slices_only):
            raise ValueError("slice_step and labelled_slices_only need the layout 'slices'")
        return self

    @model_validator(mode="after")
    def check_intensity(self) -> Self:
        if (self.intensity == "window") != (self.window is not None):
            raise ValueError("intensity 'window' and window go together")
        if self.nonzero and self.intensity != "z-score":
            raise ValueError("nonzero needs the intensity 'z-score'")
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("window is [lowest, highest]")
        expected = self.channels if self.intensity == "mean-std" else 0
        if not len(self.mean or ()) == len(self.std or ()) == expected:
            raise ValueError("intensity 'mean-std', mean and std go together, with one value for each channel")
        return self
