"""EDCP as published (Liu, Zhang and Hao, AAAI 2025, Algorithm 1)."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.func import functional_call

from edcp.adaptation.method import Lesson, Method, State, join, only, replayed, split, variable
from edcp.adaptation.needs import SOURCE_STATISTICS
from edcp.adaptation.statistics import Noting, fixed, warm_up
from edcp.methods.parts.adam import adam, start_adam
from edcp.methods.parts.appearance import jitter, ssim, value_range
from edcp.methods.parts.prompt import DeformablePrompt
from edcp.networks.outputs import entropy


@dataclass
class Edcp(Method):
    """Trains a deformable prompt in front of the frozen network, for as long as its offset weights keep turning.

    `decomposed`, `alignment` and `gate` are the paper's ablations. `warm_up` adds VPTTA's statistics, as the
    authors' code does.
    """

    rate: NonNegativeFloat = 0.01
    learning_rate: NonNegativeFloat = 0.05
    bank_size: PositiveInt = 10
    threshold: float = 0.95
    decomposed: bool = True
    alignment: bool = True
    gate: bool = True
    warm_up: bool = False

    needs = (SOURCE_STATISTICS,)

    def start(self, image: Tensor) -> State:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.random.initial_seed())
            self.prompt = DeformablePrompt(image.shape[1], image.ndim - 2, self.decomposed, self.rate)
        self.weights: dict[str, Tensor] = dict(self.prompt.named_parameters())
        self.positions = 3 ** (image.ndim - 2)
        learned = join(self.weights.values())
        key = self.key(learned)  # the gate stays on the CPU, to be read without waiting for a GPU
        return start_adam(learned.to(image.device)) | {"seen": image.new_zeros(()), "key": key, "bank": key[None][:0]}

    def learn(self, state: State, sample: Tensor) -> Lesson:
        bank, key, seen = state["bank"], state["key"], state["seen"] + 1
        train = not self.gate or len(bank) < self.bank_size or bool(similarity(key, bank) < self.threshold)
        if train:
            restyled = jitter(sample, self.random) if self.alignment else sample
            state = adam(state, self.gradient(state["learned"], seen, sample, restyled), self.learning_rate)
            key = self.key(state["learned"]).cpu() if self.gate else key
        bank = torch.cat([bank, key[None]])[-self.bank_size :]
        logits, found = self.warmed_up(state["learned"], seen, sample) if self.warm_up else (None, {})
        return Lesson(state | {"seen": seen, "key": key, "bank": bank}, found, logits, train)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.run(only(known, "learned", "statistics"), images)

    @replayed
    def gradient(self, learned: Tensor, seen: Tensor, image: Tensor, restyled: Tensor) -> Tensor:
        learned = variable(learned)
        prompted, layers = (
            self.prompted(learned, image),
            warm_up(self.network.layers, seen) if self.warm_up else Noting(),
        )
        if not self.alignment:
            loss = entropy(self.network(prompted, layers), self.network.activation).mean()
            return self.network.gradient(loss, learned)
        # The network's part is finished first, so that the two losses never hold their activations at once.
        at_input = variable(prompted)
        self.network.visit(at_input, layers)
        of_layers = self.network.gradient(layers.layer_loss(), at_input)
        structure = ssim(prompted, self.prompted(learned, restyled), value_range(image)[1])
        return torch.autograd.grad(1 - structure + (of_layers * prompted).sum(), learned)[0]

    @replayed
    def run(self, known: State, images: Tensor) -> Tensor:
        return self.network(self.prompted(known["learned"], images), fixed(known))

    @replayed
    def warmed_up(self, learned: Tensor, seen: Tensor, sample: Tensor) -> tuple[Tensor, State]:
        rule = warm_up(self.network.layers, seen)
        return self.network(self.prompted(learned, sample), rule), rule.statistics

    def prompted(self, learned: Tensor, image: Tensor) -> Tensor:
        return functional_call(self.prompt, split(learned, self.weights), image)

    def key(self, learned: Tensor) -> Tensor:
        """The last offset layer's weights, as one vector for each kernel position."""
        return split(learned, self.weights)["offsets.weight"].reshape(self.positions, -1)


def similarity(key: Tensor, bank: Tensor) -> Tensor:
    """Equation 6: the mean cosine over kernel positions and bank entries."""
    return torch.cosine_similarity(key[None], bank, dim=-1).mean()
