"""Turning what a method has changed in place into a state of tensors, and back.

The entry `layout` is JSON, with a node for each fixture that has changed and for each new object, by its path.
An array's numbers are the entry of that name.
"""

import json
from typing import Any

import torch

from edcp.adaptation.method import State
from edcp.adaptation.ordinary.fixtures import Fixture, fixtures_of, same, signature
from edcp.adaptation.ordinary.nodes import Reader, Writer
from edcp.adaptation.ordinary.objects import Objects, numbers
from edcp.errors import InputError


class Keeper:
    """Made when the method is set up. What stays as it was then, such as frozen weights, is in no state."""

    def __init__(self, method: object, device: torch.device) -> None:
        self.device, self.objects = device, Objects(type(method))
        self.fixtures = fixtures_of(method, self.objects)
        self.objects.allow({type(fixture.value) for fixture in self.fixtures.values()})
        self.signature = signature(self.fixtures)
        self._values = {path: fixture.value for path, fixture in self.fixtures.items()}

    def state(self, before: State) -> State:
        """An array that equals its entry `before` is that very entry."""
        writer = Writer(self.objects, self._values, before, self.device)
        for path, fixture in self.fixtures.items():
            if (contents := self._changed(fixture)) is not None:
                writer.nodes[path] = {"contents": writer.contents(path, fixture.value, contents)}
            if fixture.first is not None and (fixture.has_moved or not same(numbers(fixture.value), fixture.first)):
                writer.nodes.setdefault(path, {})["moved"] = fixture.has_moved
                writer.keep(path, fixture.value)
        layout = json.dumps({"signature": self.signature, "nodes": writer.nodes})
        return writer.arrays | {"layout": torch.frombuffer(bytearray(layout.encode()), dtype=torch.uint8)}

    def restore(self, state: State) -> None:
        """A state with no layout stands for the method as it was set up."""
        layout = json.loads(state["layout"].numpy().tobytes()) if "layout" in state else {}
        if layout.get("signature", self.signature) != self.signature:
            raise InputError("the state is of another version of the method, which had other attributes")
        nodes = layout.get("nodes", {})
        reader = Reader(self.objects, self._values, nodes, state, self.device)
        for path, fixture in self.fixtures.items():
            node = nodes.get(path, {})
            if "contents" in node:
                contents: list[Any] | None = reader.each(node["contents"])
            else:
                contents = None if self._changed(fixture) is None else fixture.contents
            fixture.put(contents, state[path] if "moved" in node else None, node.get("moved", False))

    def _changed(self, fixture: Fixture) -> list[Any] | None:
        """What it holds now, unless that is what it first held."""
        contents = None if fixture.contents is None else self.objects.contents(fixture.value)
        return None if fixture.holds(contents) else contents
