"""A copy of a model that shares no state with it, and a mark that tells models apart."""

import copy
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from edcp.errors import InputError
from edcp.networks.described import Described

# The switches of MONAI, timm, Hugging Face and torchvision.
CHECKPOINTING = (
    "use_checkpoint",
    "use_checkpointing",
    "grad_checkpointing",
    "gradient_checkpointing",
    "memory_efficient",
)


def unwrapped(model: nn.Module | torch.export.ExportedProgram) -> nn.Module:
    """The module inside wrappers that only say what it is, or how to run it."""
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    if isinstance(model, Described | nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model.get_submodule("_orig_mod")) if hasattr(model, "_orig_mod") else model  # torch.compile


def for_inference(model: nn.Module, device: torch.device) -> nn.Module:
    """A copy in float32 and evaluation mode, none of whose weights asks for a gradient."""
    if lazy := [name for name, weight in model.named_parameters() if is_lazy(weight)]:
        raise InputError(f"the model's {lazy[0]} is lazy and has no values yet: load its weights, or remove the layer")
    try:
        twin = copied(model)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"the model must allow copy.deepcopy: {error}") from error
    with suppress(NotImplementedError):  # from an exported program
        twin.eval()
    for layer in twin.modules():
        layer.training = False
        # Gradient checkpointing would run layers again once a method's weights and statistics have left them.
        vars(layer).update({name: False for name, on in vars(layer).items() if on is True and name in CHECKPOINTING})
    for weight in twin.parameters():
        weight.requires_grad_(False)
    return twin.float().to(device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def copied(model: nn.Module, shared: Iterable[object] = ()) -> nn.Module:
    """A deep copy but for the `shared` objects. Its hooks and lambdas work on it, and not on the original."""
    copies: dict[int, Any] = {id(each): each for each in shared}
    with _Detaching(), torch.no_grad():
        twin = copy.deepcopy(model, copies)
    # Under its own id, `deepcopy` keeps the originals alive.
    for made in [made for original, made in copies.items() if original not in (id(made), id(copies))]:
        holder = made if isinstance(made, dict | list) else getattr(made, "__dict__", {})
        for key, value in list(enumerate(holder) if isinstance(holder, list) else holder.items()):
            if isinstance(value, FunctionType | tuple) and (rebound := _rebound(value, copies)) is not value:
                holder[key] = rebound
    return twin


def has_hooks(model: nn.Module) -> bool:
    return any(layer._forward_hooks or layer._forward_pre_hooks for layer in model.modules())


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
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, MethodType):
        return MethodType(value.__func__, _rebound(value.__self__, copies))
    if type(value) is tuple and any(map(callable, value)):
        return tuple(_rebound(part, copies) for part in value)
    if not isinstance(value, FunctionType):
        return value
    if vars(value).get("_torchdynamo_wrapper_id") == id(value):  # torch.compile would compile anew for each rule
        return _rebound(vars(value)["_torchdynamo_orig_callable"], copies)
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
