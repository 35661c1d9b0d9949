"""Statistics only: no prompt and no training."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State, replayed
from edcp.adaptation.needs import CHANNEL_STATISTICS, SOURCE_STATISTICS
from edcp.adaptation.parts import Parts, a_few
from edcp.adaptation.statistics import Mixed, fixed


@dataclass
class Statistics(Method):
    """Mixes a `share` of the case's statistics, or each slice's or window's own, into the first `layers` layers."""

    share: Annotated[float, Field(ge=0, le=1)] = 0.4
    layers: NonNegativeInt | None = None
    scope: Literal["image", "volume"] = "volume"

    needs = (CHANNEL_STATISTICS, SOURCE_STATISTICS)

    def sample(self, parts: Parts) -> Tensor:
        """Each layer's statistics depend on those before it, so the sample passes together; with no gradients."""
        return a_few(parts, times=3)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        if self.scope == "image":
            return Lesson(state)
        logits, found = self.mixed(sample)
        return Lesson(state, found, logits)

    def predict(self, known: State, images: Tensor) -> Tensor:
        if self.scope == "image":
            return torch.cat([self.mixed(image)[0] for image in images.split(1)])
        return self.network(images, fixed(known), depth=self.layers)

    @replayed
    def mixed(self, images: Tensor) -> tuple[Tensor, State]:
        return self.network(images, rule := Mixed(self.share), depth=self.layers), rule.statistics
