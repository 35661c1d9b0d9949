"""A control that finds nothing. Its Dice is what empty masks alone earn."""

from dataclasses import dataclass

from torch import Tensor

from edcp.adaptation.method import Method, State, Step


@dataclass
class Background(Method):
    def step(self, state: State, image: Tensor) -> Step:
        logits = image.new_full((1, self.network.out_channels, *image.shape[2:]), -10.0)
        if self.network.activation == "softmax":
            logits[:, 0] = 10.0
        return Step(logits, state)
