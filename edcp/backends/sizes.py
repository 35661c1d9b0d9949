"""Padding an image only if the model does not take its size."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import torch
from torch import Tensor

from edcp.errors import InputError
from edcp.networks.padding import padded

Forward = Callable[[Tensor], Tensor]
LARGEST_MULTIPLE = {2: 256, 3: 64}


class Sizes:
    """`written` runs the model as it is written. `image` gives only the channels, the axes and the device."""

    def __init__(self, written: Forward, image: Tensor) -> None:
        self._written, self._dims = written, image.ndim - 2
        self._empty = image.new_empty(1, image.shape[1], *[0] * self._dims)
        self._multiples: dict[tuple[int, ...], int] = {}

    def run(self, forward: Forward, images: Tensor) -> Tensor:
        size = tuple(images.shape[2:])
        failures = []
        # An exported program has one path for all sizes, and its sizes are symbols.
        known = None if torch.compiler.is_exporting() else self._multiples.get(size)
        for multiple in [known] if known else self._to_try():
            try:
                logits = forward(images) if multiple == 1 else padded(forward, images, multiple, self._dims)
            except (InputError, torch.OutOfMemoryError):
                raise
            except Exception as error:  # the model's own code may raise anything
                failures.append(f"{type(error).__name__}: {str(error).strip()[-400:]}")
            else:
                if not torch.compiler.is_exporting():
                    self._multiples[size] = multiple
                return logits
        raise InputError(f"the model cannot take an image of shape {tuple(images.shape)}. {failures[0]}")

    def multiple_for(self, images: Tensor) -> int:
        """What `run` pads these images to a multiple of. A new size costs a pass of the model as it is written."""
        if (size := tuple(images.shape[2:])) not in self._multiples:
            self.run(self._written, images[:1].detach())
        return self._multiples[size]

    @cached_property
    def multiple(self) -> int | None:
        """What the model needs its sizes to be a multiple of; None if it takes only sizes of its own choice."""
        # One more than a power of two is divided by no stride.
        probe = self._empty.new_zeros(*self._empty.shape[:2], *[65 if self._dims == 2 else 33] * self._dims)
        for power in range(LARGEST_MULTIPLE[self._dims].bit_length()):
            with suppress(Exception):
                padded(self._written, probe, 2**power, self._dims)
                return 2**power
        return None

    def _to_try(self) -> Iterator[int]:
        yield 1
        # The larger ones are for an image so small that the deepest map would be one pixel.
        yield from [self.multiple * factor for factor in (1, 2, 4)] if self.multiple else []
