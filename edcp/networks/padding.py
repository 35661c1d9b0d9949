"""Running a network on sizes that its strides do not divide."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import pad


def padded(
    forward: Callable[[Tensor], Tensor], image: Tensor, multiple: int, spatial_dims: int, at_least_twice: bool = False
) -> Tensor:
    """Add zeros at the far end of each axis up to `multiple`, and crop the output back.

    `at_least_twice` makes the last axis two multiples long or more.
    """
    sizes = [image.shape[2 + axis] for axis in range(spatial_dims)]
    margins = [margin for size in reversed(sizes) for margin in (0, -size % multiple)]
    if at_least_twice:
        margins[1] += multiple * (sizes[-1] <= multiple)
    return forward(pad(image, margins))[(slice(None), slice(None), *(slice(size) for size in sizes))]
