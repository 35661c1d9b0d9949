"""No adaptation."""

from dataclasses import dataclass

from torch import Tensor

from edcp.adaptation.method import Method, State, replayed


@dataclass
class Source(Method):
    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.run(images)

    @replayed
    def run(self, images: Tensor) -> Tensor:
        return self.network(images)
