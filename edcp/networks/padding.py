"""Running a network on sizes that its strides do not divide."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import pad


def padded(forward: Callable[[Tensor], Tensor], image: Tensor, multiple: int, spatial_dims: int) -> Tensor:
    """Add zeros at the far end of each axis up to `multiple`, and crop the output back."""
    sizes = [image.shape[2 + axis] for axis in range(spatial_dims)]
    margins = [margin for size in reversed(sizes) for margin in (0, -size % multiple)]
    return forward(pad(image, margins))[(slice(None), slice(None), *(slice(size) for size in sizes))]
