"""Finding the logits in what a model returns. Where that would be a guess, the user is asked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from edcp.errors import InputError
from edcp.networks.outputs import as_logits
from edcp.tasks import Task

CONVENTIONAL_NAMES = ("out", "logits")  # torchvision's and Hugging Face's
SQUASHING = {"sigmoid", "softmax", "safe_softmax", "exp", "tanh", "erf", "hardsigmoid", "hardtanh", "clamp", "gt", "ge"}
LOGARITHMS = {"log", "log_softmax", "log_sigmoid_forward", "logsumexp"}
MIXING = ("conv", "mm", "norm")  # parts of the names of learned layers' operations


@dataclass(frozen=True)
class Reading:
    """`output` is the key or place of the wanted output, and `returns` what it holds, where the user has said."""

    activation: str
    output: int | str | None = None
    returns: str | None = None

    def __call__(self, returned: Any, image: Tensor) -> Tensor:
        """Float32 logits. Raises ValueError if none are of the image's size, which another size may mend."""
        chosen = self._chosen(returned, image)
        if not chosen.is_floating_point() and self.returns != "probabilities":
            raise InputError(f"the model returns labels ({chosen.dtype}), not logits. Take that last step off")
        chosen = chosen.to(torch.float32, memory_format=torch.contiguous_format)
        if self.returns != "probabilities":
            return chosen
        return as_logits(chosen, self.activation if chosen.shape[1] > 1 else "sigmoid")

    def _chosen(self, returned: Any, image: Tensor) -> Tensor:
        if not isinstance(self.output, int):
            returned = _by_name(returned)
        if self.output is not None:
            try:
                returned = (returned if isinstance(returned, Mapping | tuple | list) else [returned])[self.output]  # type: ignore[index]
            except (LookupError, TypeError):
                names = [name for name, _ in _tensors(returned)]
                raise InputError(f"the model has no output {self.output!r}, only {names}") from None
        elif isinstance(returned, Mapping):
            returned = next((returned[name] for name in CONVENTIONAL_NAMES if name in returned), returned)
        found = list(_tensors(returned))
        maps = [(name, each) for name, each in found if each.ndim == image.ndim and each.shape[2:] == image.shape[2:]]
        if not maps:
            raise ValueError(f"it gives no output of that size, only {[tuple(each.shape) for _, each in found]}")
        if any(each is not maps[0][1] for _, each in maps):
            raise InputError(
                f"the model has several outputs of the image's size, {[name for name, _ in maps]}: say which holds "
                f"the masks, as in output={maps[-1][0]!r}, in edcp.adapt or in the task"
            )
        return maps[0][1]


def reading_of(
    model: nn.Module,
    task: Task | None,
    activation: str | None = None,
    output: int | str | None = None,
    returns: str | None = None,
) -> Reading:
    """What the caller says, or else the task."""
    activation = activation or getattr(task, "activation", None) or getattr(model, "default_activation", "softmax")
    returns = returns or getattr(task, "returns", None)
    if activation not in ("sigmoid", "softmax"):
        raise InputError(f"unknown activation {activation!r}: use sigmoid or softmax")
    if returns not in (None, "logits", "probabilities"):
        raise InputError(f"unknown returns {returns!r}: use logits or probabilities")
    return Reading(activation, getattr(task, "output", None) if output is None else output, returns)


def _by_name(returned: Any) -> Any:
    """The fields of a dataclass or a named tuple."""
    if is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in fields(returned)}
    return returned._asdict() if hasattr(returned, "_asdict") else returned


def _tensors(returned: Any, name: int | str = 0, outermost: bool = True) -> Iterator[tuple[int | str, Tensor]]:
    """Each tensor, with its key or place in the outermost container."""
    if isinstance(returned, Tensor):
        yield name, returned
    elif isinstance(returned, Mapping | tuple | list):
        for key, part in returned.items() if isinstance(returned, Mapping) else enumerate(returned):
            yield from _tensors(part, key if outermost else name, False)


def require_logits(logits: Tensor, run: Callable[[], Tensor]) -> None:
    """Probabilities taken for logits would put every pixel in every region. `run` gives `logits` again.

    Values alone cannot tell: logits may happen to be small. So a suspect is run again, to see how it was computed.
    """
    lowest, highest = logits.transpose(0, 1).flatten(1).aminmax(dim=1)
    suspects = [(SQUASHING, (lowest >= 0) & (highest <= 1 + 1e-5)), (LOGARITHMS, highest <= 1e-5)]
    for steps, channels in suspects:
        if channels.any():
            with _Marking(steps) as marking:
                again = run()
            if marking.is_marked(again):
                raise InputError(
                    "the model seems to return probabilities or their logarithms, not logits. Take that last step off, "
                    "or say returns='probabilities' in edcp.adapt or in the task ('logits' for a log-softmax)"
                )


class _Marking(TorchDispatchMode):
    """Marks the memory of all that comes from one of `steps` with no learned layer in between."""

    def __init__(self, steps: set[str]) -> None:
        super().__init__()
        self.steps, self.marks = steps, dict[int, bool]()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch would import its compiler, which takes seconds

    def is_marked(self, tensor: Tensor) -> bool:
        return self.marks.get(_memory(tensor), False)

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = function.overloadpacket.__name__.strip("_")
        inherited = any(self.is_marked(each) for _, each in _tensors(arguments))
        result = function(*arguments, **keywords or {})
        marked = name in self.steps or (inherited and not any(part in name for part in MIXING))
        self.marks.update((_memory(each), marked) for _, each in _tensors(result))
        return result


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else 0
