"""What an adapter has learned, as a module with no state that changes."""

from typing import Self

from torch import Tensor, nn

from edcp.adaptation.method import Method, State


class Frozen(nn.Module):
    """The method's network must run the model as it is written: exporters cannot follow a back end's kernels."""

    def __init__(self, method: Method, known: State) -> None:
        super().__init__()
        self.model, self._method, self._names = method.network.module, method, list(known)
        for index, value in enumerate(known.values()):
            self.register_buffer(f"known_{index}", value.clone())
        self.training = False

    def forward(self, images: Tensor) -> Tensor:
        return self._method.predict(dict(zip(self._names, self.buffers(recurse=False), strict=True)), images)

    def train(self, mode: bool = True) -> Self:
        """It stays in evaluation mode."""
        return self
