"""What an ordinary method has learned, as a module."""

from typing import Self

import torch
from torch import Tensor, nn

from edcp.adaptation.method import State
from edcp.adaptation.ordinary.driver import Driver, statistics_in
from edcp.adaptation.ordinary.keeper import Keeper
from edcp.adaptation.ordinary.surroundings import Predicting, seeded


class FrozenOrdinary(nn.Module):
    """It holds the method's modules, and runs its `forward`. The `driver` must serve nothing else."""

    def __init__(self, driver: Driver, known: State) -> None:
        super().__init__()
        self._method, self._seed, self._surveyed = driver.holding(known), int(known.get("seed", 0)), "surveyed" in known
        for name, value in vars(self._method).items():
            if isinstance(value, nn.Module | nn.Parameter):
                setattr(self, name if name == "model" else f"own_{name}", value)
        for turn, statistics in enumerate(statistics_in(known)):
            self.register_buffer(f"statistics_{turn}", statistics.to(driver.network.device, copy=True))
        self.requires_grad_(False).training = False

    def forward(self, images: Tensor) -> Tensor:
        parts = [images] if self._surveyed else images.split(1)
        return torch.cat([self._run(part) if torch.compiler.is_exporting() else self._undone(part) for part in parts])

    def train(self, mode: bool = True) -> Self:
        """Its modules stay as the method left them."""
        return self

    def _undone(self, images: Tensor) -> Tensor:
        keeper = Keeper(self._method, images.device)
        try:
            with seeded(self._seed, images.device), torch.no_grad():
                return self._run(images)
        finally:
            keeper.restore({})

    def _run(self, images: Tensor) -> Tensor:
        with Predicting(list(self.buffers(recurse=False))):
            return self._method.forward(images.clone())
