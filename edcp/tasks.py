"""A task is data: what to segment, from what input, with which network."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from edcp.errors import InputError
from edcp.preprocessing import Preprocessing
from edcp.settings import Settings
from edcp.yaml_file import read_yaml

Label = Annotated[int, Field(ge=1, le=255)]
Labels = Annotated[
    tuple[Label, ...], Field(min_length=1), BeforeValidator(lambda given: [given] if isinstance(given, int) else given)
]
REGION_NAME = re.compile(r"\w([\w .-]{0,38}\w)?")


class Windows(Settings):
    """Sliding windows of `size`, whose logits are blended where they overlap.

    `stride` steps by a fixed length and moves only the last window back, as MONAI does; `even` spreads them, as
    nnU-Net does.
    """

    size: tuple[PositiveInt, ...]
    overlap: float = Field(default=0.5, ge=0, lt=1)
    blend: Literal["gaussian", "constant"] = "gaussian"
    placing: Literal["stride", "even"] = "stride"


class Task(Settings):
    """`regions` maps each region's name to the mask labels that it covers; label 0 is the background.

    A sigmoid network has one output for each region, and regions may overlap.
    A softmax network has the background first, then one output for each region.
    `score_per_slice` scores each slice of a patient as a case of its own.
    `mirror` names the axes of the network's input, from 0, along which a mirrored scan has the mirrored mask.
    `average_mirrors` predicts every such mirror image too, and takes the mean of the logits.
    `output` is the key or place of the masks among several outputs, and `returns` says what they are.
    """

    regions: dict[str, Labels] = Field(min_length=1)
    activation: Literal["sigmoid", "softmax"] = "sigmoid"
    network: Literal["resunet34", "unet3d", "small-unet"] | None = None
    norm: Literal["batch", "instance"] = "batch"
    preprocessing: Preprocessing = Preprocessing()
    score_per_slice: bool = False
    mirror: tuple[NonNegativeInt, ...] = ()
    average_mirrors: bool = False
    windows: Windows | None = None
    output: int | str | None = None
    returns: Literal["logits", "probabilities"] | None = None

    @property
    def built_in(self) -> str:
        """The network that training builds."""
        return self.network or ("unet3d" if self.preprocessing.layout == "volume" else "resunet34")

    @property
    def out_channels(self) -> int:
        return len(self.regions) + (self.activation == "softmax")

    @property
    def labels(self) -> list[int]:
        """Every label that a mask may hold besides the background."""
        return sorted(set().union(*self.regions.values()))

    def sized(self, side: int) -> Self:
        """The same task with another side for the network's input. Scans at a spacing keep their extent."""
        size = (side,) * self.preprocessing.spatial_dims
        if self.windows or (self.preprocessing.spacing and not self.preprocessing.size):
            windows = self.windows.model_copy(update={"size": size}) if self.windows else Windows(size=size)
            return self.model_copy(update={"windows": windows})
        return self.preprocessed(size=size)

    def preprocessed(self, **changes: object) -> Self:
        """The same task, but for these keys of its preprocessing."""
        return self.model_copy(update={"preprocessing": self.preprocessing.model_copy(update=changes)})

    @model_validator(mode="after")
    def check_regions(self) -> Self:
        for name in self.regions:
            if not REGION_NAME.fullmatch(name):
                raise ValueError(f"the region name {name!r} must be 1 to 40 letters, digits, spaces, '_', '-' or '.'")
        if self.activation == "softmax" and sum(map(len, self.regions.values())) > len(self.labels):
            raise ValueError("softmax regions cannot share a label; overlapping regions need the activation 'sigmoid'")
        return self

    @model_validator(mode="after")
    def check_layout(self) -> Self:
        layout = self.preprocessing.layout
        if self.network == ("resunet34" if layout == "volume" else "unet3d"):
            raise ValueError(f"the network '{self.network}' cannot take the layout '{layout}'")
        if self.norm != "batch" and self.network != "small-unet":
            raise ValueError(f"the norm '{self.norm}' needs the network 'small-unet'")
        if self.score_per_slice and layout != "slices":
            raise ValueError("score_per_slice needs the layout 'slices'")
        return self

    @model_validator(mode="after")
    def check_axes(self) -> Self:
        count = self.preprocessing.spatial_dims
        if len(set(self.mirror) & set(range(count))) < len(self.mirror):
            raise ValueError(f"mirror takes the axes 0 to {count - 1}, each at most once")
        if self.average_mirrors and not self.mirror:
            raise ValueError("average_mirrors needs the axes to mirror")
        if self.windows and len(self.windows.size) != count:
            raise ValueError(f"windows.size needs {count} numbers for the layout '{self.preprocessing.layout}'")
        return self


def _in_the_right_units(task: Task) -> Task:
    settings = task.preprocessing
    if settings.percentile <= 1:
        raise ValueError(f"percentile runs to 100: for {settings.percentile:g}, write {100 * settings.percentile:g}")
    if settings.clip_top >= 0.5:
        raise ValueError("clip_top is the share that is clipped: for the top 2%, write 0.02")
    # Hounsfield units stay as they are, but have no colours.
    if settings.layout == "picture" and settings.mean and 1 < min(settings.mean) < max(settings.mean):
        raise ValueError("mean and std refer to colours from 0 to 1: divide both by 255")
    return task


# A model file's task is not held to this, since its network was trained on whatever the task said.
WrittenTask = Annotated[Task, AfterValidator(_in_the_right_units)]

TUMOUR_REGIONS = {"WT": (1, 2, 4), "TC": (1, 4), "ET": (4,)}
TASKS = {
    "fundus": Task(
        regions={"disc": (1, 2), "cup": (2,)},
        preprocessing=Preprocessing(size=(512, 512), crop="labels", crop_side=800, finder="optic-disc"),
        mirror=(0, 1),
    ),
    "brats": Task(
        regions=TUMOUR_REGIONS,
        preprocessing=Preprocessing(layout="slices", channels=1, size=(240, 240), intensity="percentile"),
        mirror=(0, 1),
    ),
    "brats-published": Task(
        regions=TUMOUR_REGIONS,
        preprocessing=Preprocessing(
            layout="slices", channels=1, size=(144, 144), crop="centre", crop_side=144, labelled_slices_only=True
        ),
        score_per_slice=True,
        mirror=(0, 1),
    ),
    "heart": Task(
        regions={"AA": (1,), "LA": (2,), "LV": (3,), "MYO": (4,)},
        activation="softmax",
        preprocessing=Preprocessing(layout="volume", channels=1, size=(144, 144, 144), crop="labels", clip_top=0.02),
    ),
}


def plain_names(names: Sequence[str]) -> list[str]:
    """Another tool's names for regions or channels, as a task takes them. Names that clash get their position."""
    plain = [" ".join(re.sub(r"[^\w.-]", " ", name).split())[:36].strip(" .-") for name in names]
    folded = [name.casefold() for name in plain]
    return [
        name if name and folded.count(name.casefold()) == 1 else f"{name} {index}".strip()
        for index, name in enumerate(plain)
    ]


def load_task(name: str | Path) -> Task:
    """A built-in task by its name, or the task that a YAML file spells out."""
    if name in TASKS:
        return TASKS[str(name)]
    if not Path(name).is_file():
        raise InputError(f"the task '{name}' is neither a YAML file nor one of: {', '.join(TASKS)}")
    try:
        return TypeAdapter(WrittenTask).validate_python(read_yaml(Path(name), "regions: {liver: [1]}"))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc'])) or 'task'}: {problem['msg']}" for problem in error.errors())
        raise InputError(f"{name}: {'; '.join(problems)}") from error
