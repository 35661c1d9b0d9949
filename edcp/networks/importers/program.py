"""TorchScript and `torch.export` files. Both are programs, so both need trust."""

import io
import zipfile
from pathlib import Path
from typing import Literal, Self

import torch
from torch import Tensor, nn

from edcp.networks.described import described
from edcp.networks.importers.origin import Choices, Origin

NAMES = {"torchscript": "a TorchScript program", "exported": "an exported program"}


class Program(nn.Module):
    """An ordinary module round a program. An exported one refuses `eval()`, and neither copies added attributes."""

    def __init__(self, program: nn.Module) -> None:
        super().__init__()
        self.program = program

    def forward(self, images: Tensor) -> Tensor:
        return self.program(images)

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        return self


def kind_of(path: Path) -> Literal["torchscript", "exported"] | None:
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        names = {name.split("/", 1)[-1] for name in archive.namelist()}
    if "constants.pkl" in names:
        return "torchscript"
    return "exported" if names & {"archive_format", "serialized_exported_program.json"} else None


def read(path: Path, choices: Choices) -> nn.Module:
    origin = Origin(kind_of(path) or "torchscript", files={"program": path.read_bytes()})
    choices.allow_only(NAMES[origin.kind], "task")
    return described(build(origin, choices), choices.require_task(NAMES[origin.kind]), origin)


def build(origin: Origin, choices: Choices) -> nn.Module:
    choices.require_trust(f"it holds {NAMES[origin.kind]}, which is code")
    file = io.BytesIO(origin.files["program"])
    if origin.kind == "torchscript":
        return Program(torch.jit.load(file, map_location="cpu").eval())
    return Program(torch.export.load(file).module())
