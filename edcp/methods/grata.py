"""GraTa (Chen et al., AAAI 2025)."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, variable
from edcp.adaptation.replay import replayed
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.appearance import restyle
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import cross_entropy, entropy, probabilities

# The axes to mirror, and the right angles to turn in the last two axes.
VIEWS: tuple[tuple[list[int], int], ...] = (([], 0), ([-1], 0), ([-2], 0), ([], 1), ([], 2), ([], 3))


@dataclass
class Grata(Method):
    """Steps along a consistency gradient taken one entropy step ahead, the further the more the two agree."""

    learning_rate: NonNegativeFloat = 1e-4

    def prepare(self, image: Tensor) -> None:
        self.model = Trainable(self.network, self.network.layers)

    def start(self, image: Tensor) -> State:
        return start_adam(self.model.source)

    def step(self, state: State, image: Tensor) -> Step:
        return Step(*self.learn_and_predict(state, image, restyle(image, self.random)), trained=True)

    @replayed
    def learn_and_predict(self, state: State, image: Tensor, restyled: Tensor) -> tuple[Tensor, State]:
        activation, learned = self.network.activation, variable(state["learned"])
        of_entropy = self.network.gradient(entropy(self.model(learned, image), activation).mean(), learned)
        ahead = state["learned"] - of_entropy
        target = torch.stack([self.view(ahead, image, *view) for view in VIEWS]).mean(0)
        ahead = variable(ahead)
        loss = cross_entropy(self.model(ahead, restyled), target, activation).mean()
        of_consistency = self.network.gradient(loss, ahead)
        agreement = torch.cosine_similarity(of_entropy, of_consistency, dim=0, eps=1e-12)
        state = adam(state, of_consistency, self.learning_rate * (1 + agreement) ** 2 / 4)
        return self.model(state["learned"], image), state

    def view(self, learned: Tensor, image: Tensor, axes: list[int], turns: int) -> Tensor:
        logits = self.model(learned, image.flip(axes).rot90(turns, (-2, -1)))
        return probabilities(logits, self.network.activation).rot90(-turns, (-2, -1)).flip(axes)
