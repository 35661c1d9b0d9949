"""TENT-continual (Wang et al., ICLR 2021)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, variable
from edcp.adaptation.replay import replayed
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import entropy


@dataclass
class Tent(Method):
    """Predicts with the image's statistics, then lowers that prediction's entropy by BatchNorm scale and shift."""

    learning_rate: NonNegativeFloat = 1e-4

    def prepare(self, image: Tensor) -> None:
        self.model = Trainable(self.network, self.network.layers)

    def start(self, image: Tensor) -> State:
        return start_adam(self.model.source)

    def step(self, state: State, image: Tensor) -> Step:
        return Step(*self.predict_and_learn(state, image), trained=True)

    @replayed
    def predict_and_learn(self, state: State, image: Tensor) -> tuple[Tensor, State]:
        learned = variable(state["learned"])
        logits = self.model(learned, image)
        gradient = self.network.gradient(entropy(logits, self.network.activation).mean(), learned)
        return logits.detach(), adam(state, gradient, self.learning_rate)
