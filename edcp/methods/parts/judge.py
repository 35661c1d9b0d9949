"""Ranking predictions of one case with no labels. Each is the probabilities (N, R, *size) of its regions."""

from torch import Tensor

MOST_PIXELS = 2**18


def thinned(probabilities: Tensor) -> Tensor:
    """(R, pixels): few enough to compare quickly."""
    pixels = probabilities.transpose(0, 1).flatten(1)
    return pixels[:, :: pixels.shape[1] // MOST_PIXELS | 1]


def sureness(pixels: Tensor) -> Tensor:
    """The soft Dice between probabilities (..., R, pixels) and their own mask. A region that is not found has none."""
    mask = pixels > 0.5
    return (2 * (pixels * mask).sum(-1) / (pixels.sum(-1) + mask.sum(-1)).clamp(min=1e-6)).mean(-1)


def merits(trials: Tensor, consensus: float) -> Tensor:
    """For (trials, R, pixels): each one's sureness, and a share of its mask's mean Dice with all the masks."""
    masks = (trials > 0.5).transpose(0, 1).float()
    sizes = masks.sum(-1)
    overlaps = 2 * masks @ masks.mT / (sizes[:, :, None] + sizes[:, None]).clamp(min=1)
    return sureness(trials) + consensus * overlaps.mean((0, 2))


def change(first: Tensor, second: Tensor) -> Tensor:
    """One less the Dice of the two masks, over the regions that either shows."""
    first, second = first > 0.5, second > 0.5
    return ((first ^ second).sum(-1) / (first.sum(-1) + second.sum(-1))).nanmean().nan_to_num()
