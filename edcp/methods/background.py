"""A control that finds nothing. Its Dice is what empty masks alone earn."""

from dataclasses import dataclass

from torch import Tensor

from edcp.adaptation.method import Method, State


@dataclass
class Background(Method):
    def predict(self, known: State, images: Tensor) -> Tensor:
        logits = images.new_full((len(images), self.network.out_channels, *images.shape[2:]), -10.0)
        if self.network.activation == "softmax":
            logits[:, 0] = 10.0
        return logits
