"""CoTTA (Wang et al., CVPR 2022)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import interpolate

from edcp.adaptation.method import Method, State, Step, variable
from edcp.adaptation.replay import replayed
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import confidence, cross_entropy, probabilities

SCALES = (0.75, 1.0, 1.25)


@dataclass
class Cotta(Method):
    """A student learns from its moving average, the teacher, and now and then a weight returns to the source's.

    The teacher predicts. Where the source is unsure, the student's target is the teacher's mean over six views.
    """

    learning_rate: NonNegativeFloat = 1e-4
    weights: Literal["affine", "all"] = "affine"
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.999
    restore: Annotated[float, Field(ge=0, le=1)] = 0.01
    threshold: NonNegativeFloat = 0.9

    def prepare(self, image: Tensor) -> None:
        self.model = Trainable(self.network, self.network.layers if self.weights == "affine" else None)

    def start(self, image: Tensor) -> State:
        return start_adam(self.model.source) | {"teacher": self.model.source}

    def step(self, state: State, image: Tensor) -> Step:
        restored = torch.rand(len(self.model.source), generator=self.random) < self.restore
        return Step(*self.predict_and_learn(state, image, restored.to(image.device, non_blocking=True)), trained=True)

    @replayed
    def predict_and_learn(self, state: State, image: Tensor, restored: Tensor) -> tuple[Tensor, State]:
        activation, teacher = self.network.activation, state["teacher"]
        logits = self.model(teacher, image)
        plain = probabilities(logits, activation)
        views = [self.view(teacher, image, scale, flip) for scale in SCALES for flip in (0, 1) if flip or scale != 1]
        sure = confidence(self.model(self.model.source, image), activation) >= self.threshold
        target = plain.where(sure, torch.stack([plain, *views]).mean(0))
        student = variable(state["learned"])
        loss = cross_entropy(self.model(student, image), target, activation).mean()
        state = adam(state, self.network.gradient(loss, student), self.learning_rate)
        return logits, state | {
            "teacher": teacher.lerp(state["learned"], 1 - self.smoothing),
            "learned": self.model.source.where(restored, state["learned"]),
        }

    def view(self, teacher: Tensor, image: Tensor, scale: float, flip: int) -> Tensor:
        """The teacher's probabilities for a rescaled and perhaps mirrored image, mapped back."""
        size, axes, mode = image.shape[2:], [-1] * flip, "bilinear" if image.ndim == 4 else "trilinear"
        seen = interpolate(image, [max(1, round(scale * length)) for length in size], mode=mode).flip(axes)
        return interpolate(
            probabilities(self.model(teacher, seen), self.network.activation).flip(axes), size, mode=mode
        )
