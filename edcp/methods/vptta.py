"""VPTTA (Chen et al., CVPR 2024)."""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State, replayed, variable
from edcp.adaptation.needs import SOURCE_STATISTICS
from edcp.adaptation.statistics import fixed, warm_up
from edcp.methods.parts.adam import adam, start_adam

SIDE = 5


@dataclass
class Vptta(Method):
    """Scales each case's lowest frequencies by a prompt of its own, which starts from those of similar cases."""

    learning_rate: NonNegativeFloat = 0.05
    bank_size: PositiveInt = 40
    neighbours: PositiveInt = 16

    needs = (SOURCE_STATISTICS,)

    def start(self, image: Tensor) -> State:
        ones = image.new_ones(image.shape[1] * SIDE ** (image.ndim - 2))
        bank = ones.repeat(self.bank_size, 1)
        return start_adam(ones) | {"keys": bank, "prompts": bank}

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits, state, found = self.learn_and_predict(state, sample)
        return Lesson(state, found, logits, trained=True)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.network(prompted(images, low_frequencies(images), known["learned"]), fixed(known))

    @replayed
    def learn_and_predict(self, state: State, sample: Tensor) -> tuple[Tensor, State, State]:
        spectrum = low_frequencies(sample)
        key = spectrum.norm(dim=0).mean(0).flatten()
        prompt, rule = variable(self.recall(state, key)), warm_up(self.network.layers, state["steps"] + 1)
        self.network.visit(prompted(sample, spectrum, prompt), rule)
        gradient = self.network.gradient(rule.layer_loss(), prompt)
        state = adam(state | {"learned": prompt.detach()}, gradient, self.learning_rate, beta2=0.99)
        rule = warm_up(self.network.layers, state["steps"])
        logits = self.network(prompted(sample, spectrum, state["learned"]), rule)
        keys, prompts = (
            torch.cat([key[None], state["keys"][:-1]]),
            torch.cat([state["learned"][None], state["prompts"][:-1]]),
        )
        return logits, state | {"keys": keys, "prompts": prompts}, rule.statistics

    def recall(self, state: State, key: Tensor) -> Tensor:
        """The weighted mean of the nearest stored prompts; ones, until there are enough of them."""
        neighbours = min(self.neighbours, self.bank_size)
        stored = torch.arange(self.bank_size, device=key.device) < state["steps"]
        nearest = torch.cosine_similarity(state["keys"], key[None]).where(stored, -2).topk(neighbours)
        mean = (nearest.values / 0.2).softmax(0) @ state["prompts"][nearest.indices]
        return mean.where(state["steps"] >= neighbours, 1)


def low_frequencies(images: Tensor) -> Tensor:
    """The centre of the shifted FFT, as its real part above its imaginary one. No other changes, so none is needed."""
    return transformed(torch.stack([images, torch.zeros_like(images)]), images.shape[2:], inverse=False)


def prompted(images: Tensor, spectrum: Tensor, prompt: Tensor) -> Tensor:
    return images + transformed(spectrum * (prompt.view(spectrum.shape[2:]) - 1), images.shape[2:], inverse=True)[0]


def transformed(parts: Tensor, size: torch.Size, inverse: bool) -> Tensor:
    """The Fourier transform between `size` and the frequencies round zero, in real numbers since ONNX has no others."""
    for length in size:
        frequencies = torch.arange(SIDE, device=parts.device) - SIDE // 2
        angles = frequencies[:, None] * torch.arange(length, device=parts.device) * (2 * math.pi / length)
        cosine, sine = (angles.cos() / length, angles.sin() / length) if inverse else (angles.cos().T, -angles.sin().T)
        real, imaginary = parts.movedim(3, -1)
        parts = torch.stack([real @ cosine - imaginary @ sine, real @ sine + imaginary @ cosine])
    return parts
