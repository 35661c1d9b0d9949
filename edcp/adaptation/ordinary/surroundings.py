"""What goes on round each call of the method's own code: seeding, counting, and a case's BatchNorm statistics."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import batch_norm
from torch.overrides import TorchFunctionMode

from edcp.adaptation.statistics import moments
from edcp.errors import InputError

BACKWARD = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The generators of PyTorch, NumPy and Python. The caller's code finds them as it left them."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


class Counting(TorchFunctionMode):
    def __init__(self, passes: Counter[str]) -> None:
        super().__init__()
        self.passes = passes

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        self.passes["backward"] += function in BACKWARD
        return function(*arguments, **keywords or {})


class Predicting(TorchFunctionMode):
    """BatchNorm in training mode takes the `statistics` in turn. Once they run out, it adds its input's to them."""

    def __init__(self, statistics: list[Tensor]) -> None:
        super().__init__()
        self.statistics, self._turn = statistics, 0

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if function in BACKWARD:
            raise InputError("the method learns in `forward`, whose changes are undone. Learn in `adapt`")
        if function is not batch_norm or not keywords["training"]:
            return function(*arguments, **keywords or {})
        if self._turn == len(self.statistics):
            self.statistics.append(torch.stack(moments(arguments[0].detach())))
        mean, variance = self.statistics[self._turn]
        self._turn += 1
        return batch_norm(arguments[0], mean, variance, **keywords | {"training": False})
