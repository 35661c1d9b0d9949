"""SAR (Niu et al., ICLR 2023)."""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State, replayed, variable
from edcp.adaptation.needs import SCALES
from edcp.methods.parts.trainable import Trainable
from edcp.networks.outputs import entropy


@dataclass
class Sar(Method):
    """Predicts, then takes a sharpness-aware step on the entropy of the reliable pixels.

    It starts again when its running loss falls under `collapse` times the first loss since the last start.
    The published level of 0.2 is for classification: the mean over reliable pixels is under it from the first image.
    """

    learning_rate: NonNegativeFloat = 1e-4
    radius: NonNegativeFloat = 0.05
    collapse: NonNegativeFloat = 0.2

    needs = (SCALES,)

    def prepare(self, image: Tensor) -> None:
        # The layers that see the coarsest map are the encoder's last stage, which the authors keep frozen.
        coarsest = min((layer.positions for layer in self.network.layers if layer.positions > 1), default=1)
        finer = [layer for layer in self.network.layers if layer.positions > coarsest]
        self.trainable = Trainable(self.network, finer or self.network.layers)
        source, zero = self.trainable.source, image.new_zeros(())
        self.fresh = {"learned": source, "momentum": torch.zeros_like(source), "first loss": zero, "running loss": zero}

    def start(self, image: Tensor) -> State:
        return self.fresh

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits, state, found, trained = self.predict_and_learn(state, sample)
        return Lesson(state, found, logits, trained)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trainable.predict(known, images)

    @replayed
    def predict_and_learn(self, state: State, image: Tensor) -> tuple[Tensor, State, State, Tensor]:
        learned = variable(state["learned"])
        logits, found = self.trainable.noting(learned, image)
        loss, reliable = self.reliable_entropy(logits, True)
        uphill = self.network.gradient(loss, learned)
        nearby = variable(learned + self.radius * uphill / (uphill.norm() + 1e-12))
        loss, reliable = self.reliable_entropy(self.trainable(nearby, image), reliable)
        momentum = 0.9 * state["momentum"] + self.network.gradient(loss, nearby)
        loss, started, trained = loss.detach(), state["first loss"] > 0, reliable.any()
        stepped = {
            "learned": state["learned"] - self.learning_rate * momentum,
            "momentum": momentum,
            "first loss": state["first loss"].where(started, loss),
            "running loss": state["running loss"].lerp(loss, 0.1).where(started, loss),
        }
        collapsed = stepped["running loss"] < self.collapse * stepped["first loss"]
        after = {name: self.fresh[name].where(collapsed, stepped[name]).where(trained, state[name]) for name in state}
        return logits.detach(), after, found, trained

    def reliable_entropy(self, logits: Tensor, among: Tensor | bool) -> tuple[Tensor, Tensor]:
        entropies = entropy(logits, self.network.activation)
        classes = logits.shape[1] if self.network.activation == "softmax" else 2
        reliable = (entropies < 0.4 * math.log(classes)) & among
        return (entropies * reliable).sum() / reliable.sum().clamp(min=1), reliable
