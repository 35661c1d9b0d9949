"""The objects that a method's state may be made of, and what each holds."""

import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.jit import ScriptModule

from edcp.modules import is_library

CONTAINERS = (dict, list, set, deque)
Array = Tensor | np.ndarray
PLAIN = (
    *CONTAINERS, OrderedDict, defaultdict, Counter, tuple, frozenset, int, float, SimpleNamespace,
    Tensor, nn.Parameter, torch.Size, np.ndarray,
)  # fmt: skip


class Objects:
    """An instance is looked into if it has a `state_dict`, or if its class is the method's author's.

    Others, such as functions, loggers and files, are left as they are.
    """

    def __init__(self, method: type) -> None:
        self._packages = {each.__module__.partition(".")[0] for each in method.__mro__} - {"builtins", "edcp"}
        self._open: dict[type, bool] = {SimpleNamespace: True, method: True}
        self.classes: dict[str, type] = {}

    def allow(self, met: Iterable[type]) -> None:
        """Settle the only classes that a state can name: those `met`, the author's, PyTorch's and the plain ones."""
        own = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in self._packages]
        near = [each for module in (nn, torch.optim, *own) for each in vars(module).values() if isinstance(each, type)]
        self.classes = {class_name(each): each for each in (*near, *met, *PLAIN)}

    def is_allowed(self, kind: object) -> bool:
        return isinstance(kind, type) and self.classes.get(class_name(kind)) is kind

    def can_make(self, kind: type) -> bool:
        return self.is_allowed(kind) and (issubclass(kind, CONTAINERS) or self._is_open(kind))

    def contents(self, value: Any) -> list[Any] | None:
        """All that `fill` needs, but for an array's numbers. A mapping's keys and values take turns."""
        match value:
            case dict():
                return _flat(value)
            case list() | set() | deque():
                return list(value)
            case Tensor():
                return [value.requires_grad, value.grad] if value.is_leaf else [False, None]
            case np.ndarray():
                return []
            case torch.Generator():
                return [value.get_state().numpy().tobytes()]
            case random.Random():
                return [value.getstate()]
            case np.random.Generator():
                return [value.bit_generator.state]
            case np.random.RandomState():
                return [value.get_state(legacy=False)]
        return _flat(vars(value)) if self._is_open(type(value)) else None

    def _is_open(self, kind: type) -> bool:
        if kind not in self._open:
            package, file = kind.__module__.partition(".")[0], getattr(sys.modules.get(kind.__module__), "__file__", "")
            foreign = package in ("edcp", *sys.stdlib_module_names) or is_library(Path(file or ""))
            authors = package in self._packages or not foreign
            has_attributes = kind.__dictoffset__ != 0 and not issubclass(kind, (type, Enum, Tensor, ScriptModule))
            self._open[kind] = has_attributes and (authors or hasattr(kind, "state_dict"))
        return self._open[kind]


def fill(value: Any, contents: list[Any]) -> None:
    """Make `value` hold what `Objects.contents` gave."""
    match value:
        case list() | deque():
            value.clear()
            value.extend(contents)
        case set():
            value.clear()
            value.update(contents)
        case Tensor():
            if value.is_leaf:
                value.requires_grad, value.grad = contents
        case np.ndarray():
            pass
        case torch.Generator():
            value.set_state(torch.tensor(list(contents[0]), dtype=torch.uint8))
        case random.Random():
            value.setstate(contents[0])
        case np.random.Generator():
            value.bit_generator.state = contents[0]
        case np.random.RandomState():
            value.set_state(contents[0])
        case _:
            holder = value if isinstance(value, dict) else vars(value)
            holder.clear()
            for key, each in zip(contents[::2], contents[1::2], strict=True):
                holder[key] = each


def paths_in(path: str, value: Any, contents: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each of the contents, with a path such as self/model/head/weight that is the same in every process."""
    if isinstance(value, list | set | deque | tuple | frozenset | Tensor) or len(contents) % 2:
        yield from ((f"{path}/{place}", each) for place, each in enumerate(contents))
        return
    home = path.removesuffix("/_modules").removesuffix("/_parameters").removesuffix("/_buffers")
    for place, (key, each) in enumerate(zip(contents[::2], contents[1::2], strict=True)):
        yield f"{home}/key {place}", key
        yield f"{home}/{key if isinstance(key, str) else place}", each  # PyTorch numbers hooks across the process


def numbers(array: Array) -> Tensor:
    """On the same memory, if it can be shared."""
    return array.detach() if isinstance(array, Tensor) else torch.from_numpy(np.require(array, requirements=["C", "W"]))


def is_array(value: object) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")


def is_atom(value: object) -> bool:
    """JSON holds it as it is. NaN is not one: it has to be seen by the guard."""
    return value is None or (type(value) in (bool, int, float, str) and value == value)


def class_name(kind: type) -> str:
    return f"{kind.__module__} {kind.__qualname__}"


def _flat(mapping: dict[Any, Any]) -> list[Any]:
    return list(chain.from_iterable(mapping.items())) if mapping else []
