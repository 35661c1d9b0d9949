"""A training's progress, kept beside its output so that a killed job can go on."""

import time
from pathlib import Path

import torch
from torch import nn

from edcp.files import written_whole

SHORTEST_INTERVAL = 5.0
WORK_PER_PAUSE = 50


class Checkpoint:
    """Used only under the same `key`, which must cover all that the training depends on."""

    def __init__(self, out: Path, key: str, model: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.path = out.with_name(f".resume.{out.name}.pt")  # torch.load chooses its reader by the suffix
        self.key, self.model, self.optimiser = key, model, optimiser
        self.due = time.monotonic() + SHORTEST_INTERVAL

    def restore(self) -> int:
        """How many steps are already done."""
        if not self.path.exists():
            return 0
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        if saved["key"] != self.key:
            return 0
        self.model.load_state_dict(saved["model"])
        self.optimiser.load_state_dict(saved["optimiser"])
        return saved["steps"]

    def save_if_due(self, steps: int) -> None:
        started = time.monotonic()
        if started < self.due:
            return
        parts = {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict()}
        with written_whole(self.path) as partial, partial.open("wb") as file:
            torch.save({"key": self.key, "steps": steps, **parts}, file)
        finished = time.monotonic()
        self.due = finished + max(SHORTEST_INTERVAL, WORK_PER_PAUSE * (finished - started))
