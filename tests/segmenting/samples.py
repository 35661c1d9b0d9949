import csv
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import nn

from edcp.segmenting.run import Options
from edcp.tasks import Task

PICTURES = Task(regions={"disc": [1, 2], "cup": [2]}, preprocessing={"size": [32, 32], "channels": 1})


def thresholds(axes=2):
    """A network whose two outputs are: brighter than 0.3, and brighter than 0.7."""
    convolution, norm = (nn.Conv2d, nn.BatchNorm2d) if axes == 2 else (nn.Conv3d, nn.BatchNorm3d)
    model = nn.Sequential(convolution(1, 2, 1, bias=False), norm(2))
    nn.init.ones_(model[0].weight)
    model[1].running_mean = torch.tensor([0.3, 0.7])
    return model.eval()


SOURCE = Options(method="source", constructor=thresholds, device="cpu", precision="float32")
ADAPTING = replace(SOURCE, method="vptta")


def eye():
    labels = np.zeros((64, 96), np.uint8)
    labels[12:52, 24:72], labels[20:36, 36:60] = 1, 2
    return labels


def write_picture(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(eye() * 127 if pixels is None else pixels).save(path, "PNG")
    return path


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def masks(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*_mask.*")}


def left_out(folder):
    """The kind and reason of each file, by its name."""
    with (folder / "left_out.csv").open(encoding="utf-8", newline="") as file:
        return {row["input"].rpartition("/")[2]: (row["kind"], row["reason"]) for row in csv.DictReader(file)}
