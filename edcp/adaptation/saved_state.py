"""The stored form of an adapter's state: nothing but CPU tensors, tied to a model, a method and its options."""

import json
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edcp.adaptation.method import State
from edcp.errors import InputError

VERSION = 2


class Identity(NamedTuple):
    method: str
    options: dict[str, Any]
    model: str


class Saved(NamedTuple):
    state: State
    random: torch.Generator
    counts: tuple[int, ...]
    kind: tuple[int, ...]


def pack(identity: Identity, saved: Saved) -> dict[str, Tensor]:
    header = {"version": VERSION, **identity._asdict(), "counts": saved.counts, "kind": saved.kind}
    return {
        "header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8),
        "random": saved.random.get_state(),
        **{f"state.{name}": value.to("cpu", copy=True).contiguous() for name, value in saved.state.items()},
    }


def unpack(identity: Identity, tensors: dict[str, Tensor]) -> Saved:
    try:
        header = json.loads(bytes(tensors["header"].tolist()))
        version, random = header["version"], torch.Generator().set_state(tensors["random"].cpu())
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError("this is not an adapter's state") from error
    if version > VERSION:
        raise InputError(f"the state is of version {version}: upgrade edcp to read it")
    if header["method"] != identity.method:
        raise InputError(f"the state is of the method {header['method']}, not {identity.method}")
    if header["model"] != identity.model:
        raise InputError("the state is of another model")
    state = {name.removeprefix("state."): value for name, value in tensors.items() if name.startswith("state.")}
    if version == 1 and identity.method == "edcp-plus":
        _upgrade_edcp_plus(header, state, identity)
    if header["options"] != identity.options:
        raise InputError(f"the state is of other options: {header['options']}, not {identity.options}")
    return Saved(state, random, tuple(header["counts"]), tuple(header["kind"]))


def _upgrade_edcp_plus(header: dict[str, Any], state: State, identity: Identity) -> None:
    """Version 1 had other defaults for these options, and took a 3D volume's signature from the whole of it."""
    retuned = ("picture_share", "gate", "reversal_gate", "change_threshold")
    header["options"] |= {name: identity.options[name] for name in retuned}
    if header["kind"][1:] == [3]:
        state["in domain"] = torch.tensor(0)


def placed_like(fresh: State, stored: State) -> State:
    """Copies of the stored entries, each on the device where the method keeps it."""
    if stored.keys() != fresh.keys() or not all(value.isfinite().all() for value in stored.values()):
        raise InputError("the state is damaged: entries are missing or not finite")
    return {name: stored[name].to(value.device, copy=True) for name, value in fresh.items()}
