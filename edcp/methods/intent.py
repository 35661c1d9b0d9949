"""InTEnt (Dong et al., CVPR Workshops 2024)."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.needs import CHANNEL_STATISTICS, SOURCE_STATISTICS
from edcp.adaptation.statistics import Mixed, fixed, side_by_side
from edcp.networks.outputs import as_logits, entropy, probabilities, regions


@dataclass
class Intent(Method):
    """Predicts with statistics at even `steps` from the source's to the case's, and favours those of low entropy."""

    steps: PositiveInt = 5

    needs = (CHANNEL_STATISTICS, SOURCE_STATISTICS)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        own = self.network(sample, rule := Mixed(1.0))
        source = side_by_side([layer.source for layer in self.network.layers])
        shares = torch.linspace(0, 1, self.steps + 1, device=sample.device).view(-1, 1, 1)
        statistics = source.lerp(rule.statistics["statistics"], shares)
        logits = [*self.each(statistics[:-1], sample), own]
        sureness = -torch.stack([self.balanced_entropy(each) for each in logits])
        weights = (sureness / (sureness.max() - sureness.min()).clamp(min=1e-12)).softmax(0)
        return Lesson(state, {"mixtures": statistics, "weights": weights}, self.mean(logits, weights))

    def predict(self, known: State, images: Tensor) -> Tensor:
        if "weights" not in known:
            return self.network(images)
        return self.mean(self.each(known["mixtures"], images), known["weights"])

    def each(self, mixtures: Tensor, images: Tensor) -> list[Tensor]:
        return [self.network(images, fixed({"statistics": mixture})) for mixture in mixtures]

    def mean(self, logits: list[Tensor], weights: Tensor) -> Tensor:
        activation = self.network.activation
        weighted = [probabilities(each, activation) * weight for each, weight in zip(logits, weights, strict=True)]
        return as_logits(torch.stack(weighted).sum(0), activation)

    def balanced_entropy(self, logits: Tensor) -> Tensor:
        """The mean of the foreground's mean entropy and the background's, or of the one that there is."""
        entropies, inside = entropy(logits, self.network.activation), regions(logits, self.network.activation)
        if self.network.activation == "softmax":
            inside = inside.any(1, keepdim=True)
        return torch.stack([(entropies * part).sum() / part.sum() for part in (inside, ~inside)]).nanmean()
