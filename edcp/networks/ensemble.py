"""Several networks that predict as one."""

from collections.abc import Iterable
from functools import reduce
from operator import add

from torch import Tensor, nn


class Ensemble(nn.Module):
    """The mean of its members' logits."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, images: Tensor) -> Tensor:
        return reduce(add, (member(images) for member in self.members)) / len(self.members)
