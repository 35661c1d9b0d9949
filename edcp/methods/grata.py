"""GraTa (Chen et al., AAAI 2025)."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State, replayed, variable
from edcp.adaptation.needs import SCALES
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.restyling import restyle
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import cross_entropy, entropy, probabilities


@dataclass
class Grata(Method):
    """Steps along a consistency gradient taken one entropy step ahead, the further the more the two agree."""

    learning_rate: NonNegativeFloat = 1e-4

    needs = (SCALES,)

    def prepare(self, image: Tensor) -> None:
        self.trainable = Trainable(self.network, self.network.layers)
        axes = [axis for axis in self.network.mirrored_axes(image) if axis >= -2]
        # A right angle is a turn that no scan shows unless both axes may be mirrored. It also swaps their lengths.
        fits_turned = self.network.probed.sizes.multiple or image.shape[-1] == image.shape[-2]
        turns = [] if len(axes) < 2 else [1, 2, 3] if fits_turned else [2]
        self.views = [([], 0), *(([axis], 0) for axis in reversed(axes)), *(([], count) for count in turns)]

    def start(self, image: Tensor) -> State:
        return start_adam(self.trainable.source)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits, state, found = self.learn_and_predict(state, sample, restyle(sample, self.random))
        return Lesson(state, found, logits, trained=True)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trainable.predict(known, images)

    @replayed
    def learn_and_predict(self, state: State, image: Tensor, restyled: Tensor) -> tuple[Tensor, State, State]:
        activation, learned = self.network.activation, variable(state["learned"])
        of_entropy = self.network.gradient(entropy(self.trainable(learned, image), activation).mean(), learned)
        ahead = state["learned"] - of_entropy
        target = torch.stack([self.view(ahead, image, *view) for view in self.views]).mean(0)
        ahead = variable(ahead)
        loss = cross_entropy(self.trainable(ahead, restyled), target, activation).mean()
        of_consistency = self.network.gradient(loss, ahead)
        agreement = torch.cosine_similarity(of_entropy, of_consistency, dim=0, eps=1e-12)
        state = adam(state, of_consistency, self.learning_rate * (1 + agreement) ** 2 / 4)
        logits, found = self.trainable.noting(state["learned"], image)
        return logits, state, found

    def view(self, learned: Tensor, image: Tensor, axes: list[int], turns: int) -> Tensor:
        logits = self.trainable(learned, image.flip(axes).rot90(turns, (-2, -1)))
        return probabilities(logits, self.network.activation).rot90(-turns, (-2, -1)).flip(axes)
