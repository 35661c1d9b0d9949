"""What a model's training scans and masks were like. It holds means and deviations over cases, and no one case."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from pydantic import ValidationError
from torch import Tensor, nn

from edcp.errors import InputError
from edcp.networks.copying import unwrapped
from edcp.quality.form import PLACE, PLACE_UNITS, Form
from edcp.quality.grid import as_planes, averaged, sampled
from edcp.quality.scene import Scene
from edcp.settings import Settings

FEWEST_CASES = 5
# Of the frame: organs' centres have a deviation of up to 0.08, and lesions' of 0.13 or more.
ORGANS_WANDER = 0.1


class Usual(Settings):
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def of(cls, cases: list[np.ndarray]) -> Self:
        values = np.array(cases, dtype=float)
        return cls(mean=values.mean(0).round(4).tolist(), deviation=values.std(0, ddof=1).round(4).tolist())

    def squared_scores(self, values: np.ndarray, tolerance: float, pooling: float = 0) -> np.ndarray:
        """Squared z-scores. Few cases from one site vary too little, so their variances are widened."""
        variance = np.square(self.deviation)
        return (values - self.mean) ** 2 / (variance + pooling * variance.mean() + tolerance**2)


class Region(Usual):
    """The traits of a region's form, and the `share` of cases that had it."""

    share: float = 1

    @property
    def wandering(self) -> np.ndarray:
        """The deviation of its centre along two axes, as a share of the frame."""
        return np.array(self.deviation[PLACE]) / PLACE_UNITS

    @property
    def is_expected(self) -> bool:
        """An organ is in every scan and keeps its place. A lesion may be absent, though every training scan had one."""
        return self.share == 1 and bool(self.wandering.max() < ORGANS_WANDER)


class Profile(Settings):
    """A region that too few cases had is None."""

    version: Literal[1] = 1
    look: dict[str, Usual]
    regions: tuple[Region | None, ...]


def measured_profile(cases: Iterable[tuple[Tensor, Tensor]]) -> dict[str, Any] | None:
    """As a model carries it, from each case's images (N, C, *size) and masks (N, R, *size); None from too few."""
    looks, forms = [], []
    for images, masks in cases:
        scene = Scene(averaged(as_planes(images)).cpu().numpy())
        regions = sampled(as_planes(masks)).cpu().numpy().swapaxes(0, 1)
        looks.append(scene.look())
        forms.append([Form(mask).traits(scene) if mask.any() else None for mask in regions])
    if len(looks) < FEWEST_CASES:
        return None
    look = {name: Usual.of([each[name] for each in looks]) for name in looks[0]}
    return Profile(look=look, regions=tuple(map(_region, zip(*forms, strict=True)))).model_dump()


def carried_profile(model: nn.Module) -> Profile | None:
    try:
        return Profile(**stored) if (stored := getattr(unwrapped(model), "source_profile", None)) else None
    except ValidationError as error:
        raise InputError(f"the model's profile is damaged, or needs a newer edcp: {error}") from error


def _region(forms: tuple[np.ndarray | None, ...]) -> Region | None:
    found = [form for form in forms if form is not None]
    return (
        Region.of(found).model_copy(update={"share": len(found) / len(forms)}) if len(found) >= FEWEST_CASES else None
    )
