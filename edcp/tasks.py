"""A task is data: what to segment, from what input, with which network."""

from typing import Literal

from edcp.imaging.settings import Preprocessing
from edcp.settings import Settings


class Task(Settings):
    """`regions` maps each region's name to the mask labels that it covers; label 0 is the background.

    A sigmoid network has one output for each region, and regions may overlap.
    A softmax network has the background first, then one output for each region.
    """

    regions: dict[str, tuple[int, ...]]
    activation: Literal["sigmoid", "softmax"] = "sigmoid"
    network: Literal["resunet34", "unet3d"] = "resunet34"
    preprocessing: Preprocessing

    @property
    def out_channels(self) -> int:
        return len(self.regions) + (self.activation == "softmax")


TASKS = {
    "fundus": Task(regions={"disc": (1, 2), "cup": (2,)}, preprocessing=Preprocessing(size=(512, 512))),
    "brats": Task(
        regions={"WT": (1, 2, 4), "TC": (1, 4), "ET": (4,)},
        preprocessing=Preprocessing(layout="slices", channels=1, size=(240, 240), intensity="percentile"),
    ),
    "heart": Task(
        regions={"AA": (1,), "LA": (2,), "LV": (3,), "MYO": (4,)},
        activation="softmax",
        network="unet3d",
        preprocessing=Preprocessing(layout="volume", channels=1, size=(144, 144, 144)),
    ),
}
