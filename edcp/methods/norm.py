"""Statistics only: no prompt and no training."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, evenly_spaced
from edcp.adaptation.replay import replayed
from edcp.adaptation.statistics import Norm, has_spread, mixed, moments, running

VOLUME_SLICES = 48  # each layer's statistics depend on those before it, so the slices must pass together


@dataclass
class Statistics(Method):
    """Mixes a `share` of the image's statistics, or its volume's, into the first `layers` BatchNorm layers."""

    share: Annotated[float, Field(ge=0, le=1)] = 0.4
    layers: NonNegativeInt | None = None
    scope: Literal["image", "volume"] = "image"

    def step(self, state: State, image: Tensor) -> Step:
        return Step(self.predict(state, image), state)

    def volume(self, state: State, slices: Tensor) -> tuple[State, State]:
        found: State = {}

        def note(layer: Norm, x: Tensor) -> Tensor:
            if not has_spread(x):
                return running(layer, x)
            mean, variance = layer.blend(moments(x), self.share)
            found.update({f"mean {layer.depth}": mean, f"variance {layer.depth}": variance})
            return layer.normalise(x, mean, variance)

        if self.scope == "volume":
            self.network(evenly_spaced(slices, VOLUME_SLICES).to(self.network.device), note, depth=self.layers)
        return state, found

    @replayed
    def predict(self, found: State, image: Tensor) -> Tensor:
        def of_volume(layer: Norm, x: Tensor) -> Tensor:
            if f"mean {layer.depth}" not in found:
                return running(layer, x)
            return layer.normalise(x, found[f"mean {layer.depth}"], found[f"variance {layer.depth}"])

        return self.network(image, of_volume if found else mixed(self.share), depth=self.layers)
