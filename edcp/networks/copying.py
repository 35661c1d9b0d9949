"""A copy of a model that shares no state with it, and a mark that tells models apart."""

import copy
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def unwrapped(model: nn.Module | torch.export.ExportedProgram) -> nn.Module:
    """The module inside wrappers that only say how to run it."""
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model.get_submodule("_orig_mod")) if hasattr(model, "_orig_mod") else model  # torch.compile


def copied(model: nn.Module, shared: Iterable[object] = ()) -> nn.Module:
    """A deep copy but for the `shared` objects. Its hooks write to it, and not to the original."""
    copies: dict[int, Any] = {id(each): each for each in shared}
    with _Detaching(), torch.no_grad():
        twin = copy.deepcopy(model, copies)
    for layer in twin.modules():
        for holder in (vars(layer), *hooks_of(layer)):
            for key, value in holder.items():
                if isinstance(value, FunctionType):
                    holder[key] = _rebound(value, copies)
    return twin


def hooks_of(layer: nn.Module) -> Iterator[dict[Any, Any]]:
    yield from (layer._forward_hooks, layer._forward_pre_hooks)


def has_hooks(model: nn.Module) -> bool:
    return any(hooks for layer in model.modules() for hooks in hooks_of(layer))


def fingerprint(model: nn.Module) -> str:
    """Tells models apart by their weights. CRC-32 takes a tenth of the time of a cryptographic hash."""
    checksum = 0
    for tensor in (*model.parameters(), *model.buffers()):
        checksum = zlib.crc32(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


class _Detaching(TorchFunctionMode):
    """PyTorch refuses to copy a tensor that was computed, such as a pruned weight or a skip that a hook kept."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__ and not arguments[0].is_leaf:
            return arguments[0].detach().clone()
        return function(*arguments, **keywords or {})


def _rebound(value: Any, copies: dict[int, Any]) -> Any:
    """`deepcopy` leaves a function as it is, with the original's parts in its closure."""
    if id(value) in copies or not isinstance(value, FunctionType):
        return copies.get(id(value), value)
    cells = [CellType() for _ in value.__closure__ or ()]
    defaults = tuple(_rebound(default, copies) for default in value.__defaults__ or ())
    if not cells and not defaults:
        return value
    twin = copies[id(value)] = FunctionType(value.__code__, value.__globals__, value.__name__, defaults, tuple(cells))
    twin.__kwdefaults__ = value.__kwdefaults__
    for new, old in zip(cells, value.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            new.cell_contents = _rebound(old.cell_contents, copies)
    return twin
