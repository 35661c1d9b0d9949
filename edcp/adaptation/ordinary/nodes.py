"""Objects as JSON and tensors. Unlike a pickle, reading them calls nothing of the state's choosing."""

from collections import defaultdict, deque
from enum import Enum
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edcp.adaptation.method import State
from edcp.adaptation.ordinary.fixtures import same
from edcp.adaptation.ordinary.objects import CONTAINERS, Objects, class_name, fill, is_array, is_atom, numbers, paths_in
from edcp.errors import InputError

Node = dict[str, Any]
DTYPES = {str(each): each for each in vars(torch).values() if isinstance(each, torch.dtype)}


class Writer:
    """An object that is reached twice is written once, so what was shared is shared again."""

    def __init__(self, objects: Objects, fixtures: dict[str, Any], before: State, device: torch.device) -> None:
        self.objects, self.before, self.device = objects, before, device
        self.nodes: dict[str, Node] = {}
        self.arrays: State = {}
        self._known = dict(fixtures)
        self._paths = {id(value): path for path, value in fixtures.items()}

    def contents(self, path: str, value: Any, contents: list[Any]) -> list[Any]:
        return [self._written(*member) for member in paths_in(path, value, contents)]

    def keep(self, path: str, array: Any) -> None:
        now, kept = numbers(array), self.before.get(path)
        self.arrays[path] = kept if kept is not None and same(kept, now) else now.clone()

    def _written(self, path: str, value: Any) -> Any:
        if is_atom(value):
            return value
        if id(value) in self._paths:
            return ["at", self._paths[id(value)]]
        match value:
            case Enum() if self.objects.is_allowed(type(value)):
                return ["member", class_name(type(value)), value.name]
            case tuple() | frozenset() if self.objects.is_allowed(type(value)):
                return ["tuple", class_name(type(value)), self.contents(path, value, list(value))]
            case float() | np.number() | np.bool_():
                return ["number", self._written(path, np.asarray(value))]
            case bytes():
                return ["bytes", value.hex()]
            case MethodType():
                return ["method", self._written(path, value.__func__), self._written(path, value.__self__)]
            case torch.dtype() | torch.device():
                return [type(value).__name__, str(value)]
        return ["at", self._new(path, value)]

    def _new(self, path: str, value: Any) -> str:
        kind = type(value)
        if not is_array(value) and not self.objects.can_make(kind):
            raise InputError(
                f"the method keeps a new {kind.__name__} in {path.replace('/', '.')}, which cannot be saved. Make it "
                "in setup, or keep tensors, arrays, numbers, text, modules, optimisers and containers of these"
            )
        while path in self._known:
            path += "'"
        self._known[path], self._paths[id(value)] = value, path
        node = self.nodes[path] = dict[str, Any]()
        if is_array(value):
            kind = next(each for each in (nn.Parameter, Tensor, np.ndarray) if isinstance(value, each))
            node["on device"] = isinstance(value, Tensor) and value.device == self.device
            self.keep(path, value)
        elif isinstance(value, deque):
            node["longest"] = value.maxlen
        elif isinstance(value, defaultdict) and value.default_factory:
            node["factory"] = self._factory(path, value.default_factory)
        node |= {"class": class_name(kind), "contents": self.contents(path, value, self.objects.contents(value) or [])}
        return path

    def _factory(self, path: str, factory: Any) -> Any:
        return ["class", class_name(factory)] if self.objects.is_allowed(factory) else self._written(path, factory)


class Reader:
    """Makes the new objects of `nodes`: first empty, so that they may hold one another."""

    def __init__(
        self, objects: Objects, fixtures: dict[str, Any], nodes: dict[str, Node], arrays: State, device: torch.device
    ) -> None:
        self.objects, self.device, self._known = objects, device, dict(fixtures)
        new = {path: self._empty(node, arrays.get(path)) for path, node in nodes.items() if path not in fixtures}
        self._known |= new
        for path, value in reversed(new.items()):
            fill(value, self.each(nodes[path]["contents"]))

    def each(self, members: list[Any]) -> list[Any]:
        return [self._read(member) for member in members]

    def _empty(self, node: Node, values: Tensor | None) -> Any:
        kind = self.objects.classes[node["class"]]
        if values is not None:
            values = values.to(self.device if node["on device"] else "cpu", copy=True)
            if kind is np.ndarray:
                return values.numpy()
            return nn.Parameter(values, requires_grad=False) if kind is nn.Parameter else values
        if not self.objects.can_make(kind):
            raise TypeError(f"a state cannot hold a {kind}")
        base: Any = next((base for base in (defaultdict, *CONTAINERS) if issubclass(kind, base)), object)
        made = base.__new__(kind)
        if base is deque:
            deque.__init__(made, maxlen=node["longest"])
        elif base is defaultdict:
            made.default_factory = self._read(node.get("factory"))
        return made

    def _read(self, written: Any) -> Any:
        classes: dict[str, Any] = self.objects.classes
        match written:
            case ["at", path]:
                return self._known[path]
            case ["class", name]:
                return classes[name]
            case ["member", name, member]:
                return classes[name].__members__[member]
            case ["tuple", name, members]:
                kind, members = classes[name], self.each(members)
                return kind(members) if kind in (torch.Size, frozenset) else tuple.__new__(kind, members)
            case ["number", array]:
                return self._read(array)[()]
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["method", function, owner]:
                return MethodType(self._read(function), self._read(owner))
            case ["dtype", name]:
                return DTYPES[name]
            case ["device", name]:
                return torch.device("cpu") if name == "cpu" else self.device
        return written
