"""The coarse grid on which masks and images are described, so that a large case costs little and sizes compare."""

from torch import Tensor
from torch.nn.functional import avg_pool2d

LONGEST_SIDE = 128


def as_planes(case: Tensor) -> Tensor:
    """(N, C, *size) as (planes, C, H, W). It is a view, unless several volumes are joined."""
    return case.detach().transpose(1, 2).flatten(0, 1) if case.ndim == 5 else case.detach()


def sampled(planes: Tensor) -> Tensor:
    down, across = _steps(planes)
    return planes[..., ::down, ::across]


def averaged(planes: Tensor) -> Tensor:
    """A copy in float32, on the same grid."""
    steps = _steps(planes)
    return avg_pool2d(planes.float(), steps, ceil_mode=True) if max(steps) > 1 else planes.float().clone()


def _steps(planes: Tensor) -> list[int]:
    return [-(-side // LONGEST_SIDE) for side in planes.shape[-2:]]
