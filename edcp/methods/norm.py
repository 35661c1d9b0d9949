"""Statistics only: no prompt and no training."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, evenly_spaced
from edcp.adaptation.replay import replayed
from edcp.adaptation.statistics import Mixed, fixed, side_by_side

VOLUME_SLICES = 48  # each layer's statistics depend on those before it, so the slices must pass together


@dataclass
class Statistics(Method):
    """Mixes a `share` of the image's statistics, or its volume's, into the first `layers` BatchNorm layers."""

    share: Annotated[float, Field(ge=0, le=1)] = 0.4
    layers: NonNegativeInt | None = None
    scope: Literal["image", "volume"] = "image"

    def step(self, state: State, image: Tensor) -> Step:
        return Step(self.predict(state, image), state)

    def slices_are_independent(self) -> bool:
        return self.scope == "volume"

    def volume(self, state: State, slices: Tensor) -> tuple[State, State]:
        layers = self.network.layers[: self.layers]
        if self.scope == "image" or not layers:
            return state, {}
        own = self.network.survey(evenly_spaced(slices, VOLUME_SLICES).to(self.network.device), len(layers), self.share)
        blended = [layer.blend(found, self.share) for layer, found in zip(layers, own, strict=True)]
        return state, {"statistics": side_by_side(blended)}

    @replayed
    def predict(self, found: State, image: Tensor) -> Tensor:
        return self.network(image, fixed(found["statistics"]) if found else Mixed(self.share), depth=self.layers)
