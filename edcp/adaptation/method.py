"""What a method is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn

from edcp.adaptation.needs import Need
from edcp.adaptation.network import Network
from edcp.adaptation.parts import Parts, a_few
from edcp.errors import InputError
from edcp.networks import outputs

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


@dataclass(init=False)
class Method:
    """The base of every method. One of your own is ordinary PyTorch code in `setup` and `adapt`:

    ```python
    class Sharpen(edcp.Method):
        learning_rate: float = 1e-5

        def setup(self, image):
            self.optimiser = torch.optim.SGD(self.model.parameters(), self.learning_rate)

        def adapt(self, images):
            self.entropy(self.model(images)).mean().backward()
            self.optimiser.step()
            self.optimiser.zero_grad()
    ```

    Each class attribute with a type and a default is an option, and subclasses inherit it. Whatever the method keeps
    on `self` is its state, which the adapter saves, resumes, resets, and takes back after a step that is not finite.

    The built-in methods have `prepare`, `start`, `learn` and `predict` instead. These return a new state and change
    nothing in place, which lets them run on the fast back ends. A subclass of one overrides those.
    """

    network: Network
    random: torch.Generator

    model: nn.Module = field(init=False, repr=False, compare=False)
    """The method's own copy of the model, in float32 and evaluation mode. It maps images of any size to logits."""
    needs: ClassVar[tuple[Need, ...]] = ()
    """What a model must have for this method, from `edcp.adaptation.needs`. One that lacks it is refused."""
    notes: ClassVar[Notes] = {}
    """The names of what the method says of each case, with the values that stand until it does. Each is a column."""

    def __init__(self, *_: object, **__: object) -> None:
        name = type(self).__name__
        raise InputError(f"the adapter makes the method: pass the class, as in edcp.adapt(model, {name}, option=value)")

    def setup(self, image: Tensor) -> None:
        """Configure `self.model`, and make optimisers and other parts. It runs again after each reset.

        `image` is a blank one, (1, C, *size) on the model's device, of the size that the adapter met first.
        """

    def adapt(self, images: Tensor) -> Tensor | None:
        """Learn from one case: its image (1, C, *size), or up to 16 of its slices or windows.

        Return their logits (N, K, *size), or nothing to have `forward` predict them after the step.
        """
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        """Logits for any images of the last case. It runs with no gradients, and what it changes is undone."""
        return self.model(images)

    @property
    def activation(self) -> str:
        """What the model's logits are for: `sigmoid` or `softmax`."""
        return self.network.activation

    def probabilities(self, logits: Tensor) -> Tensor:
        """By the model's activation."""
        return outputs.probabilities(logits, self.activation)

    def entropy(self, logits: Tensor) -> Tensor:
        """In nats: of each pixel under a softmax, (N, 1, *size), and of each logit under sigmoids."""
        return outputs.entropy(logits, self.activation)

    def note(self, **values: float | bool | str | Tensor) -> None:
        """In `adapt`: say something of this case, under names that are in `notes`."""
        if unknown := sorted(values.keys() - self.notes.keys()):
            raise InputError(f"{type(self).__name__} must list {unknown[0]!r} in its `notes`, with a starting value")
        for name, value in values.items():
            vars(self)["notes"][name] = value.item() if hasattr(value, "item") else value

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
        """How many values the method learns."""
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
