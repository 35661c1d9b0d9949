"""The network as a function of some of its weights, for the methods that train a copy of them."""

from collections.abc import Iterable

from torch import Tensor

from edcp.adaptation.layers import Layer, Rule
from edcp.adaptation.method import State, join, split
from edcp.adaptation.network import Network
from edcp.adaptation.statistics import Own, fixed


class Trainable:
    """Runs with the sample's own statistics, and a vector in place of the scales and shifts of `layers`.

    Without `layers` the vector stands for every weight. `source` is the vector that the model came with.
    """

    def __init__(self, network: Network, layers: Iterable[Layer] | None) -> None:
        self.network = network
        self.weights: dict[str, Tensor] = dict(network.module.named_parameters())
        if layers is not None:
            chosen = {weight for layer in layers for weight in layer.module.parameters(recurse=False)}
            self.weights = {name: weight for name, weight in self.weights.items() if weight in chosen}
        self.source = join(self.weights.values())

    def __call__(self, learned: Tensor, images: Tensor, rule: Rule | None = None) -> Tensor:
        return self.network(images, rule or Own(), weights=split(learned, self.weights))

    def noting(self, learned: Tensor, sample: Tensor) -> tuple[Tensor, State]:
        """The logits, and what `predict` needs to treat the rest of the case alike."""
        return self(learned, sample, rule := Own()), rule.statistics | {"learned": learned.detach()}

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self(known["learned"], images, fixed(known))
