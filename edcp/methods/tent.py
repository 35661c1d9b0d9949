"""TENT-continual (Wang et al., ICLR 2021)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State, replayed, variable
from edcp.adaptation.needs import SCALES
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import entropy


@dataclass
class Tent(Method):
    """Predicts with the case's statistics, then lowers that prediction's entropy by scale and shift."""

    learning_rate: NonNegativeFloat = 1e-4

    needs = (SCALES,)

    def prepare(self, image: Tensor) -> None:
        self.trainable = Trainable(self.network, self.network.layers)

    def start(self, image: Tensor) -> State:
        return start_adam(self.trainable.source)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits, state, found = self.predict_and_learn(state, sample)
        return Lesson(state, found, logits, trained=True)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trainable.predict(known, images)

    @replayed
    def predict_and_learn(self, state: State, sample: Tensor) -> tuple[Tensor, State, State]:
        learned = variable(state["learned"])
        logits, found = self.trainable.noting(learned, sample)
        gradient = self.network.gradient(entropy(logits, self.network.activation).mean(), learned)
        return logits.detach(), adam(state, gradient, self.learning_rate), found
