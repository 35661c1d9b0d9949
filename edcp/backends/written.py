"""The model as it is written, in float32: what every other back end must equal, and gives way to."""

from collections.abc import Callable
from typing import Any, Protocol

from torch import Tensor, nn
from torch.func import functional_call

from edcp.networks.returns import Reading

# Of the logits' length. A GPU's float32 convolutions may be TF32.
ROUNDING = {"float32": 2e-4, "tf32": 1e-2, "bfloat16": 5e-2}

Weights = dict[str, Tensor] | None
Backend = Callable[[Tensor, Weights], Any]
"""From images, and weights to use in place of the model's, to whatever the model returns."""


class Way(Protocol):
    """The same, to float32 logits."""

    def __call__(self, images: Tensor, weights: Weights = None, /) -> Tensor: ...


def as_written(run: Backend, reading: Reading, images: Tensor, weights: Weights = None) -> Tensor:
    # A model may change its input in place.
    return reading(run(images.contiguous().clone(), weights), images)


def call(model: nn.Module, images: Tensor, weights: Weights) -> Any:
    return model(images) if weights is None else functional_call(model, weights, images, tie_weights=False)


def agree(found: Tensor, expected: Tensor, precision: str = "float32") -> bool:
    rounding = ROUNDING["tf32" if expected.is_cuda and precision == "float32" else precision]
    return found.shape == expected.shape and bool((found - expected).norm() <= rounding * expected.norm())
