"""What a method is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from edcp.adaptation.needs import Need
from edcp.adaptation.network import Network
from edcp.adaptation.parts import Parts, a_few

State = dict[str, Tensor]
"""Entries are replaced, never changed in place, so that a bad step can be dropped."""

Notes = Mapping[str, float | bool | str]
Function = TypeVar("Function", bound=Callable[..., Any])


class Lesson(NamedTuple):
    """What a method takes from one case.

    `state` goes on to the next case. `found` holds just for this one, and `predict` sees it laid over the state.
    `logits` are the sample's, if learning gave them on the way.
    """

    state: State
    found: State = {}  # noqa: RUF012
    logits: Tensor | None = None
    trained: bool | Tensor = False
    notes: Notes = MappingProxyType({})


@dataclass
class Method:
    """A subclass's own fields are its options. It is made at the first image, when the network's layers are known.

    `notes` names what its lessons say of each case, with the values that stand before the first.
    """

    network: Network
    random: torch.Generator

    needs: ClassVar[tuple[Need, ...]] = ()
    notes: ClassVar[Notes] = {}

    def prepare(self, image: Tensor) -> None:
        """Make what never changes, once. `image` gives only the channels, the number of axes and the device."""

    def start(self, image: Tensor) -> State:
        """The state before any case, and after each reset."""
        return {}

    def sample(self, parts: Parts) -> Tensor:
        """Which of a case's slices or windows to learn from."""
        return a_few(parts)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        """Learn once from a case: `sample` (N, C, *size) is its one image, or a few of its slices or windows."""
        return Lesson(state)

    def predict(self, known: State, images: Tensor) -> Tensor:
        """Logits for any images of the case, each apart from the others. `known` is the state with what was found."""
        raise NotImplementedError

    def learned_values(self, state: State) -> int:
        return state["learned"].numel() if "learned" in state else 0


def replayed(function: Function) -> Function:
    """Mark a function of a method that maps tensors on the device to tensors, with no other effect and no waiting.

    On a GPU it runs from a recording once it has met a shape twice.
    """

    @wraps(function)
    def call(method: Method, *arguments: Any) -> Any:
        network = method.network
        if network.device.type == "cuda" and network.precision and network.runner.is_fixed_graph:
            return network.graphs.call(function, lambda *each: function(method, *each), arguments)
        return function(method, *arguments)

    return cast(Function, call)


def only(known: State, *names: str) -> State:
    """The entries of these names that there are. A recording copies all that it is given."""
    return {name: known[name] for name in names if name in known}


def join(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def split(vector: Tensor, like: dict[str, Tensor]) -> dict[str, Tensor]:
    """The reverse of `join`. Methods keep what they learn as one vector, so that each update is one operation."""
    pieces = vector.split([tensor.numel() for tensor in like.values()])
    return {name: piece.view(tensor.shape) for (name, tensor), piece in zip(like.items(), pieces, strict=True)}


def variable(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_()
