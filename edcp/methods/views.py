"""A control: plain test-time augmentation."""

from dataclasses import dataclass

from torch import Tensor

from edcp.adaptation.method import Method, State
from edcp.methods.parts.warps import unzoomed, warped
from edcp.networks.outputs import as_logits, probabilities

GAMMAS, ZOOMS = (0.7, 1.4), (0.9, 1.15)


@dataclass
class Views(Method):
    """The mean probability over the image, its mirror along each allowed axis, two gammas and two zooms."""

    def predict(self, known: State, images: Tensor) -> Tensor:
        axes = tuple(range(1, images.ndim))
        low = images.amin(axes, keepdim=True)
        span = (images.amax(axes, keepdim=True) - low).clamp(min=1e-6)
        whole = [self.seen(images), *(self.seen(((images - low) / span) ** gamma * span + low) for gamma in GAMMAS)]
        whole += [self.seen(images.flip(axis)).flip(axis) for axis in self.network.mirrored_axes(images)]
        zoomed = [unzoomed(self.seen(warped(images, zoom)), zoom) for zoom in ZOOMS]
        total = sum((each * shown for each, shown in zoomed), sum(whole[1:], whole[0]))
        return as_logits(total / (len(whole) + sum(shown for _, shown in zoomed)), self.network.activation)

    def seen(self, images: Tensor) -> Tensor:
        return probabilities(self.network(images), self.network.activation)
