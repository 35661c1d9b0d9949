"""No adaptation."""

from dataclasses import dataclass

from torch import Tensor

from edcp.adaptation.method import Method, State, Step
from edcp.adaptation.replay import replayed


@dataclass
class Source(Method):
    def step(self, state: State, image: Tensor) -> Step:
        return Step(self.predict(image), state)

    def slices_are_independent(self) -> bool:
        return True

    @replayed
    def predict(self, image: Tensor) -> Tensor:
        return self.network(image)
