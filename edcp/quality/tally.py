"""What is kept of a case's logits to judge its mask by. They are read a piece at a time, and never copied whole."""

import torch
from torch import Tensor

from edcp.networks import outputs

VALUES_AT_ONCE = 2**20


class Tally:
    def __init__(self, activation: str) -> None:
        self.activation = activation
        self._sums: list[Tensor] = []

    def add(self, logits: Tensor) -> None:
        """`logits` (N, K, *size) are the case's next slices, or all of it."""
        for stack in logits.detach().transpose(1, 2) if logits.ndim == 5 else [logits.detach()]:
            for planes in stack.split(max(1, VALUES_AT_ONCE // stack[0].numel())):
                masks = outputs.regions(planes, self.activation)
                likely = outputs.probabilities(planes, self.activation)[:, -masks.shape[1] :]
                entropy = outputs.entropy(planes, self.activation).expand_as(likely)
                maps = masks, likely, likely * masks, entropy, torch.ones_like(likely)
                self._sums.append(torch.stack([each.sum((0, 2, 3)) for each in maps]))

    @property
    def sums(self) -> Tensor:
        """For each region: its pixels, its probabilities, those inside it, the entropy, and all pixels."""
        return torch.stack(self._sums).cpu().double().sum(0)
