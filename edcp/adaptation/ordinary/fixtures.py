"""The objects that a method has once it is set up. They keep their identity, and a state says how they have changed."""

import inspect
import math
import operator
import zlib
from collections import deque
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.ordinary.objects import Objects, fill, is_array, is_atom, numbers, paths_in


class Fixture:
    """One object as it first was. `contents` is None if it is not looked into."""

    def __init__(self, value: Any, contents: list[Any] | None) -> None:
        self.value, self.contents = value, contents
        # `weight.data = ...` moves a tensor away from this memory, which others may share.
        self.home = numbers(value) if is_array(value) else None
        self.first = None if self.home is None else self.home.clone()

    @property
    def has_moved(self) -> bool:
        return isinstance(self.value, Tensor) and self.home is not None and not self.value.is_set_to(self.home)

    def holds(self, contents: list[Any] | None) -> bool:
        first, now = self.contents or [], contents or []
        return len(first) == len(now) and all(map(operator.is_, first, now))

    def put(self, contents: list[Any] | None, values: Tensor | None, moved: bool) -> None:
        """With no `values`, an array gets its first ones."""
        if self.home is not None and self.first is not None:
            wanted = self.first if values is None else values.to(self.home.device)
            if moved or self.has_moved:
                self.value.data = wanted.clone() if moved else self.home
            if isinstance(self.value, np.ndarray):
                if not same(numbers(self.value), wanted):
                    self.value[...] = wanted.numpy()
            elif not moved and not same(self.home, wanted):
                self.home.data.copy_(wanted)
        if contents is not None:
            fill(self.value, contents)


def fixtures_of(method: object, objects: Objects) -> dict[str, Fixture]:
    """By the shortest path to each. `math.nan` is one, so that only a NaN that was computed counts as a bad step."""
    found: dict[str, Fixture] = {}
    seen: set[int] = set()
    waiting: deque[tuple[str, Any]] = deque([("self", method), ("NaN", math.nan)])
    waiting.extend(inspect.getmembers(type(method), inspect.isfunction))  # for hooks that are registered later
    while waiting:
        path, value = waiting.popleft()
        if isinstance(value, tuple | frozenset):
            waiting.extend(paths_in(path, value, list(value)))
        elif not is_atom(value) and id(value) not in seen:
            seen.add(id(value))
            while path in found:
                path += "'"
            # The adapter seeds the process's generator for each call.
            found[path] = Fixture(value, None if value is torch.default_generator else objects.contents(value))
            if isinstance(value, torch.jit.ScriptModule):  # its attributes are not Python's
                waiting.extend((f"{path}/{name}", each) for name, each in value.state_dict(keep_vars=True).items())
            elif isinstance(value, MethodType):
                waiting.extend(paths_in(path, (), [value.__func__, value.__self__]))
            else:
                waiting.extend(paths_in(path, value, found[path].contents or []))
    return found


def signature(fixtures: dict[str, Fixture]) -> int:
    """Changes with the method's attributes and the shapes of its arrays, but not with PyTorch's bookkeeping."""
    shapes = sorted((path, tuple(each.first.shape)) for path, each in fixtures.items() if each.first is not None)
    return zlib.crc32(repr([sorted((fixtures["self"].contents or [])[::2]), shapes]).encode())


def same(one: Tensor, other: Tensor) -> bool:
    """Versions cannot tell, since writing through `.data` leaves them as they are."""
    return (one.dtype, one.device) == (other.dtype, other.device) and torch.equal(one, other)
