"""VPTTA (Chen et al., CVPR 2024)."""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, variable
from edcp.adaptation.replay import replayed
from edcp.adaptation.statistics import Mixed, warm_up_share
from edcp.methods.parts.adam import adam, start_adam

SIDE = 5


@dataclass
class Vptta(Method):
    """Scales each image's lowest frequencies by a prompt of its own, which starts from those of similar images."""

    learning_rate: NonNegativeFloat = 0.05
    bank_size: PositiveInt = 40
    neighbours: PositiveInt = 16

    def start(self, image: Tensor) -> State:
        ones = image.new_ones(image.shape[1] * SIDE ** (image.ndim - 2))
        bank = ones.repeat(self.bank_size, 1)
        return start_adam(ones) | {"keys": bank, "prompts": bank}

    def step(self, state: State, image: Tensor) -> Step:
        return Step(*self.learn_and_predict(state, image), trained=True)

    @replayed
    def learn_and_predict(self, state: State, image: Tensor) -> tuple[Tensor, State]:
        spectrum = low_frequencies(image)
        key, share = spectrum.abs().flatten(), warm_up_share(state["steps"] + 1)
        prompt, rule = variable(self.recall(state, key)), Mixed(share)
        self.network.visit(prompted(image, spectrum, prompt), rule)
        gradient = self.network.gradient(rule.layer_loss(), prompt)
        state = adam(state | {"learned": prompt.detach()}, gradient, self.learning_rate, beta2=0.99)
        return self.network(prompted(image, spectrum, state["learned"]), Mixed(share)), state | {
            "keys": torch.cat([key[None], state["keys"][:-1]]),
            "prompts": torch.cat([state["learned"][None], state["prompts"][:-1]]),
        }

    def recall(self, state: State, key: Tensor) -> Tensor:
        """The weighted mean of the nearest stored prompts; ones, until there are enough of them."""
        neighbours = min(self.neighbours, self.bank_size)
        stored = torch.arange(self.bank_size, device=key.device) < state["steps"]
        nearest = torch.cosine_similarity(state["keys"], key[None]).where(stored, -2).topk(neighbours)
        mean = (nearest.values / 0.2).softmax(0) @ state["prompts"][nearest.indices]
        return mean.where(state["steps"] >= neighbours, 1)


def waves(length: int, device: torch.device) -> Tensor:
    """The Fourier basis (SIDE, length) of the frequencies round zero. No other changes, so no whole FFT is needed."""
    frequencies = torch.arange(SIDE, device=device) - SIDE // 2
    angles = torch.outer(frequencies, torch.arange(length, device=device)) * (2 * math.pi / length)
    return torch.polar(torch.ones_like(angles), angles)


def low_frequencies(image: Tensor) -> Tensor:
    """The centre of the shifted FFT."""
    spectrum = image.to(torch.complex64)
    for length in image.shape[2:]:
        spectrum = spectrum.movedim(2, -1) @ waves(length, image.device).conj().T
    return spectrum


def prompted(image: Tensor, spectrum: Tensor, prompt: Tensor) -> Tensor:
    change = spectrum * (prompt.view(spectrum.shape) - 1)
    for length in image.shape[2:]:
        change = change.movedim(2, -1) @ (waves(length, image.device) / length)
    return image + change.real
