"""The network as a function of some of its weights, for the methods that train a copy of them."""

from collections.abc import Iterable

from torch import Tensor

from edcp.adaptation.method import join, split
from edcp.adaptation.network import Network
from edcp.adaptation.statistics import Norm, own


class Trainable:
    """Runs with the image's own statistics, and a vector in place of the scales and shifts of `layers`.

    Without `layers` the vector stands for every weight. `source` is the vector that the model came with.
    """

    def __init__(self, network: Network, layers: Iterable[Norm] | None) -> None:
        self.network = network
        self.weights: dict[str, Tensor] = dict(network.module.named_parameters())
        if layers is not None:
            chosen = {weight for layer in layers for weight in (layer.weight, layer.bias)}
            self.weights = {name: weight for name, weight in self.weights.items() if weight in chosen}
        self.source = join(self.weights.values())

    def __call__(self, learned: Tensor, image: Tensor) -> Tensor:
        return self.network(image, own, weights=split(learned, self.weights))
