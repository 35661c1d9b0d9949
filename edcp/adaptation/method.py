"""What a method is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from edcp.adaptation.network import Network

PIXELS_AT_ONCE = 2**19

State = dict[str, Tensor]
"""All that a method has learned. Entries are replaced, never changed in place, so a bad step can be dropped."""


class Step(NamedTuple):
    logits: Tensor
    state: State
    trained: bool | Tensor = False
    signature: Tensor | None = None  # a vector for `observe`


@dataclass
class Method:
    """A subclass's own fields are its options. It is made at the first image, when the network's layers are known."""

    network: Network
    random: torch.Generator

    def prepare(self, image: Tensor) -> None:
        """Make what never changes, once. `image` gives only the channels, the number of axes and the device."""

    def start(self, image: Tensor) -> State:
        """The state before any image, and after each reset."""
        return {}

    def step(self, state: State, image: Tensor) -> Step:
        """Adapt to one image (1, C, *size) and predict."""
        raise NotImplementedError

    def volume(self, state: State, slices: Tensor) -> tuple[State, State]:
        """A look at one patient's slices before they are streamed: the state, and entries that hold just for them."""
        return state, {}

    def observe(self, state: State, signature: Tensor) -> State:
        """Take in a step's signature, which has been brought to the CPU."""
        return state

    def slices_are_independent(self) -> bool:
        """Whether `step` gives the same for several of a volume's slices at once, which is faster."""
        return False

    def learned_values(self, state: State) -> int:
        return state["learned"].numel() if "learned" in state else 0


def join(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def split(vector: Tensor, like: dict[str, Tensor]) -> dict[str, Tensor]:
    """The reverse of `join`. Methods keep what they learn as one vector, so that each update is one operation."""
    pieces = vector.split([tensor.numel() for tensor in like.values()])
    return {name: piece.view(tensor.shape) for (name, tensor), piece in zip(like.items(), pieces, strict=True)}


def variable(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_()


def slices_at_once(slices: Tensor) -> int:
    return max(1, PIXELS_AT_ONCE // slices.shape[2:].numel())


def evenly_spaced(slices: Tensor, most: int | None = None) -> Tensor:
    """The middle slice of each of `most` equal parts; by default an eighth of the slices, from 8 to 32."""
    count = min(most or max(8, min(len(slices) // 8, 32)), len(slices))
    return slices[[(2 * part + 1) * len(slices) // (2 * count) for part in range(count)]]
