"""Finding out about a model by running it, as it is written, on a small image of noise."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edcp.backends.forgetting import forgetfully, forgetting
from edcp.backends.sizes import Sizes
from edcp.backends.written import Way, Weights, agree, as_written, call
from edcp.errors import InputError
from edcp.networks.copying import has_hooks
from edcp.networks.returns import Reading, require_logits

SIDES = {2: (64, 128), 3: (32, 64)}


@dataclass(frozen=True)
class Probed:
    """The model takes `image` unpadded, and gives `logits`. It `takes_batches` if it treats their images apart.

    It `remembers` if a pass changes its attributes or buffers, and must then be made to forget.
    """

    written: Way
    reading: Reading
    sizes: Sizes
    image: Tensor
    logits: Tensor
    takes_batches: bool
    remembers: bool


def probe(model: nn.Module, reading: Reading, like: Tensor) -> Probed:
    def watched(images: Tensor, weights: Weights) -> Any:
        with forgetting(model) as has_changed:
            returned = call(model, images, weights)
            changes.append(has_changed())
        return returned

    changes: list[bool] = []
    with torch.random.fork_rng([like.device] if like.is_cuda else []):
        image, logits = _first_taken(model, partial(as_written, watched, reading), like)
        written = partial(as_written, partial(forgetfully if any(changes) else call, model), reading)
        if reading.returns is None:
            require_logits(logits, partial(written, image))
        takes_batches = False
        with suppress(Exception):
            # A model that pools over its batch gives the first image other logits beside a second.
            takes_batches = agree(written(torch.cat([image, 1 - 3 * image.square()]))[:1], logits)
    return Probed(written, reading, Sizes(written, like), image, logits, takes_batches, any(changes))


def _first_taken(model: nn.Module, written: Way, like: Tensor) -> tuple[Tensor, Tensor]:
    def noise(size: tuple[int, ...]) -> Tensor:
        return torch.rand(1, like.shape[1], *size, generator=torch.Generator().manual_seed(0)).to(like.device)

    def attempt(image: Tensor) -> Tensor:
        taken[:] = image, written(image)
        return taken[1]

    taken: list[Tensor] = []
    # A pass that fails halfway may leave behind maps that hooks gathered.
    for side in () if has_hooks(model) else SIDES[like.ndim - 2]:
        try:
            attempt(noise((side,) * (like.ndim - 2)))
            break
        except InputError:
            raise
        except Exception:  # the model's own code may raise anything
            continue
    else:
        Sizes(written, like).run(attempt, noise(tuple(like.shape[2:])))
    return taken[0], taken[1]
