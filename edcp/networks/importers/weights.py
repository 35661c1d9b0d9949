"""Finding a network's weights in a checkpoint, without running the code that a pickle can hold."""

import argparse
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from edcp.errors import blamed_on
from edcp.networks.importers.origin import Choices

# NumPy 2 moved the functions that its pickles name.
NUMPY_GLOBALS: dict[str, Any] = {"numpy.dtype": np.dtype, "numpy.ndarray": np.ndarray} | {
    f"numpy.{core}.multiarray.{name}": value.__reduce__()[0]
    for core in ("core", "_core")
    for name, value in (("scalar", np.float32()), ("_reconstruct", np.zeros(0)))
}
HARMLESS: list[Any] = [
    *((value, name) for name, value in NUMPY_GLOBALS.items()),
    *{type(np.dtype(code)) for code in "?U" + np.typecodes["AllInteger"] + np.typecodes["Float"]},
    argparse.Namespace,
    PosixPath,
]


def read_checkpoint(path: Path, choices: Choices) -> Any:
    with blamed_on(path):
        if path.suffix == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(HARMLESS):
            try:
                return torch.load(path, map_location="cpu", weights_only=True)
            except pickle.UnpicklingError:
                names = []
                with suppress(pickle.UnpicklingError, ValueError):  # of a newer pickle protocol, or the older format
                    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            except (RuntimeError, EOFError, IndexError, KeyError) as error:
                raise ValueError(f"the file is truncated, or is not a checkpoint ({error})") from error
        found = f"it names {', '.join(sorted(names)[:5])}" if names else "it is not a checkpoint of plain tensors"
        choices.require_trust(f"{found}, and unpickling it could run any code")
        return torch.load(path, map_location="cpu", weights_only=False)


def find_weights(model: nn.Module, checkpoint: Any, within: str = "") -> dict[str, Tensor]:
    """The tensors under the one prefix, such as `state_dict.model.`, that has all of the model's parameters."""
    tensors = {name.replace("_orig_mod.", ""): value for name, value in _flattened(checkpoint)}
    if not tensors:
        raise ValueError("it holds no named tensors")
    wanted = [name for name, _ in model.named_parameters()] or list(model.state_dict())
    starts = (name.removesuffix(wanted[0]) for name in tensors if f".{name}".endswith(f".{wanted[0]}"))
    fitting = [start for start in starts if start.startswith(within) and all(start + n in tensors for n in wanted)]
    if not fitting:
        missing = next((name for name in wanted if not any(found.endswith(name) for found in tensors)), wanted[0])
        raise ValueError(
            f"it does not fit a {type(model).__name__}, which needs '{missing}'; it has the likes of '{min(tensors)}'"
        )
    prefix = fitting[0]
    if not all(torch.equal(tensors[prefix + name], tensors[other + name]) for other in fitting[1:] for name in wanted):
        found = ", ".join(repr(start.rstrip(".")) for start in fitting)
        raise ValueError(f"it holds several sets of weights: choose one of {found} with --checkpoint")
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def fill(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"it does not fit a {type(model).__name__}: {str(error)[:500]}") from error


def _flattened(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    content = content.state_dict() if isinstance(content, nn.Module) else content
    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, Tensor):
            yield f"{prefix}{key}", value
        else:
            yield from _flattened(value, f"{prefix}{key}.")
