"""What the importers share: the user's choices, and what a model keeps of where it came from."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from torch import nn

from edcp.errors import InputError
from edcp.tasks import Task

Constructor = str | Callable[[], nn.Module]


@dataclass(frozen=True)
class Choices:
    """The arguments of `load_model`, which explains them."""

    constructor: Constructor | None = None
    task: Task | None = None
    trust: bool = False
    folds: Sequence[int | str] | None = None
    checkpoint: str | None = None
    postprocessing: bool = True

    def allow_only(self, kind: str, *names: str) -> None:
        for option in fields(self):
            if option.name not in ("trust", *names) and getattr(self, option.name) != option.default:
                raise ValueError(f"the option '{option.name}' does not apply to {kind}")

    def require_trust(self, found: str) -> None:
        if not self.trust:
            raise ValueError(f"{found}. If you trust its author to run code here, pass --trust (trust=True in Python)")

    def require_task(self, kind: str) -> Task:
        if self.task is None:
            raise ValueError(f"{kind} does not say how to prepare a scan: give its task (--task TASK.yaml)")
        return self.task


@dataclass(frozen=True, repr=False)
class Origin:
    """All that an imported model needs besides its weights and task. It is `model.origin`, and the model file keeps it.

    `settings` is JSON. Nothing here has been checked: whatever builds from it asks for trust first.
    """

    kind: Literal["nnunet", "bundle", "checkpoint", "torchscript", "exported"]
    settings: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        return self


def construct(constructor: Constructor) -> nn.Module:
    try:
        build = pkgutil.resolve_name(constructor) if isinstance(constructor, str) else constructor
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the constructor {constructor!r}: {error}") from error
    try:
        model = build()
    except TypeError as error:
        raise InputError(f"the constructor {constructor!r} must need no arguments: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"the constructor {constructor!r} returns a {type(model).__name__}, not a torch module")
    return model
