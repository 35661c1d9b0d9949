"""CoTTA (Wang et al., CVPR 2022)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import interpolate

from edcp.adaptation.method import Lesson, Method, State, replayed, variable
from edcp.adaptation.needs import SCALES
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import confidence, cross_entropy, probabilities

ZOOMS = (0.75, 1.0, 1.25)


@dataclass
class Cotta(Method):
    """A student learns from its moving average, the teacher, and now and then a weight returns to the source's.

    The teacher predicts. Where the source is unsure, the student's target is the teacher's mean over three zooms, each
    also mirrored if the task allows it.
    """

    learning_rate: NonNegativeFloat = 1e-4
    weights: Literal["affine", "all"] = "affine"
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.999
    restore: Annotated[float, Field(ge=0, le=1)] = 0.01
    threshold: NonNegativeFloat = 0.9

    needs = (SCALES,)

    def prepare(self, image: Tensor) -> None:
        self.trainable = Trainable(self.network, self.network.layers if self.weights == "affine" else None)
        mirrors = [[], *([axis] for axis in self.network.mirrored_axes(image)[-1:])]
        zooms = ZOOMS if self.network.probed.sizes.multiple else (1.0,)  # some models take one size only
        self.views = [(zoom, axes) for zoom in zooms for axes in mirrors if axes or zoom != 1]

    def start(self, image: Tensor) -> State:
        return start_adam(self.trainable.source) | {"teacher": self.trainable.source}

    def learn(self, state: State, sample: Tensor) -> Lesson:
        restored = torch.rand(len(self.trainable.source), generator=self.random) < self.restore
        logits, state, found = self.predict_and_learn(state, sample, restored.to(sample.device, non_blocking=True))
        return Lesson(state, found, logits, trained=True)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trainable.predict(known, images)

    @replayed
    def predict_and_learn(self, state: State, image: Tensor, restored: Tensor) -> tuple[Tensor, State, State]:
        activation, teacher = self.network.activation, state["teacher"]
        logits, found = self.trainable.noting(teacher, image)
        plain = probabilities(logits, activation)
        views = [self.view(teacher, image, *view) for view in self.views]
        sure = confidence(self.trainable(self.trainable.source, image), activation) >= self.threshold
        target = plain.where(sure, torch.stack([plain, *views]).mean(0))
        student = variable(state["learned"])
        loss = cross_entropy(self.trainable(student, image), target, activation).mean()
        state = adam(state, self.network.gradient(loss, student), self.learning_rate)
        return (
            logits,
            state
            | {
                "teacher": teacher.lerp(state["learned"], 1 - self.smoothing),
                "learned": self.trainable.source.where(restored, state["learned"]),
            },
            found,
        )

    def view(self, teacher: Tensor, image: Tensor, scale: float, axes: list[int]) -> Tensor:
        """The teacher's probabilities for a rescaled and perhaps mirrored image, mapped back."""
        size, mode = image.shape[2:], "bilinear" if image.ndim == 4 else "trilinear"
        seen = interpolate(image, [max(1, round(scale * length)) for length in size], mode=mode).flip(axes)
        return interpolate(
            probabilities(self.trainable(teacher, seen), self.network.activation).flip(axes), size, mode=mode
        )
