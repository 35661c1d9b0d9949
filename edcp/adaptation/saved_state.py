"""The stored form of an adapter's state: nothing but CPU tensors, tied to a model, a method and its options."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edcp.adaptation.method import Lesson, State
from edcp.errors import InputError

VERSION = 3


class Identity(NamedTuple):
    method: str
    options: dict[str, Any]
    model: str
    activation: str


class Saved(NamedTuple):
    """`shape` is that of an image that the model takes. States before version 3 have none."""

    lesson: Lesson | None
    random: torch.Generator
    counts: tuple[int, ...]
    shape: tuple[int, ...]


def pack(identity: Identity, saved: Saved) -> dict[str, Tensor]:
    shape = saved.shape if saved.lesson else ()
    header = {"version": VERSION, **identity._asdict(), "counts": saved.counts, "shape": shape}
    parts = {"state": saved.lesson.state, "found": saved.lesson.found} if saved.lesson else {}
    return {
        "header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8),
        "random": saved.random.get_state(),
        **{
            f"{part}.{name}": value.to("cpu", copy=True).contiguous()
            for part, entries in parts.items()
            for name, value in entries.items()
        },
    }


def unpack(identity: Identity, tensors: dict[str, Tensor]) -> Saved:
    header, random = _opened(tensors)
    if header["method"] != identity.method:
        raise InputError(f"the state is of the method {header['method']}, not {identity.method}")
    if header["model"] != identity.model:
        raise InputError("the state is of another model")
    state, found = (
        {name.removeprefix(part): value.clone() for name, value in tensors.items() if name.startswith(part)}
        for part in ("state.", "found.")
    )
    if header["version"] < 3:
        state = _upgraded(header, state, identity)
    if header["options"] != identity.options:
        raise InputError(f"the state is of other options: {header['options']}, not {identity.options}")
    if not all(value.isfinite().all() for value in (*state.values(), *found.values())):
        raise InputError("the state is damaged: entries are not finite")
    lesson = Lesson(state, found) if state or header["shape"] else None
    return Saved(lesson, random, tuple(header["counts"]), tuple(header["shape"]))


def require_activation(tensors: dict[str, Tensor], allowed: Collection[str]) -> None:
    """Apart from `unpack`: a single output is known to be a sigmoid only once the model has run."""
    if (stored := _opened(tensors)[0]["activation"]) not in allowed:
        raise InputError(f"the state is of other options: its activation is {stored}")


def placed(lesson: Lesson, fresh: State, device: torch.device) -> Lesson:
    """Each stored entry on the device where the method keeps it."""
    if lesson.state.keys() != fresh.keys():
        raise InputError("the state is damaged: entries are missing")
    state = {name: lesson.state[name].to(value.device) for name, value in fresh.items()}
    return Lesson(state, {name: value.to(device) for name, value in lesson.found.items()})


def _opened(tensors: dict[str, Tensor]) -> tuple[dict[str, Any], torch.Generator]:
    try:
        header = json.loads(bytes(tensors["header"].tolist()))
        version, random = header["version"], torch.Generator().set_state(tensors["random"].cpu())
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError("this is not an adapter's state") from error
    if version > VERSION:
        raise InputError(f"the state is of version {version}: upgrade edcp to read it")
    if version < 3:
        header |= {"activation": header["options"].pop("activation"), "shape": ()}
    return header, random


def _upgraded(header: dict[str, Any], state: State, identity: Identity) -> State:
    """`norm` and `edcp-plus` had other options, and nothing in their states bore on a later prediction."""
    if identity.method in ("norm", "edcp-plus"):
        header["options"] = identity.options
        return {}
    return state
