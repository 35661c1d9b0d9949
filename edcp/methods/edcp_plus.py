"""edcp-plus: prompts and early statistics found from the case itself, with no gradient. See docs/edcp-plus.md."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from edcp.adaptation import tone
from edcp.adaptation.change import start_watching, watch
from edcp.adaptation.method import Method, State, Step, evenly_spaced
from edcp.adaptation.replay import replayed
from edcp.adaptation.statistics import Mixed, Moments, fixed, log_spread, shift_score, side_by_side

SIGNATURE_LAYERS = 7
FILLED = 0.75  # the least share of a picture that holds signal, for its statistics to tell its camera
CLEARLY_BETTER = 0.85


@dataclass
class EdcpPlus(Method):
    """A picture is given the source's colour, and its own statistics in the first `picture_depth` of the layers.

    A volume gets its own statistics in the first `volume_depth` of the layers if its shift score is above `gate`.
    Above `reversal_gate` its contrast may be reversed as well, if that fits those layers clearly better.
    """

    picture_depth: Annotated[float, Field(ge=0, le=1)] = 0.25
    volume_depth: Annotated[float, Field(ge=0, le=1)] = 0.4
    gate: NonNegativeFloat = 0.2
    reversal_gate: NonNegativeFloat = 0.13
    balance: bool = True
    reverse: bool = True
    change_threshold: float = 0.275

    def prepare(self, image: Tensor) -> None:
        count = len(self.network.layers)
        self.picture_layers, self.volume_layers = round(self.picture_depth * count), round(self.volume_depth * count)
        self.signature_layers = max(1, min(SIGNATURE_LAYERS, self.picture_layers, self.volume_layers))
        coloured = self.balance and image.ndim == 4 and image.shape[1] > 1
        self.colour = tone.source_colour(self.network, image) if coloured else None

    def start(self, image: Tensor) -> State:
        return start_watching()

    def step(self, state: State, image: Tensor) -> Step:
        if "surveyed" in state:
            return Step(self.predict_surveyed(state, image), state)
        if image.ndim == 5:
            state, found = self.volume(state, image)
            return Step(self.predict_surveyed(found, image), state)
        logits, signature = self.predict_picture(image)
        return Step(logits, state, signature=signature)

    def observe(self, state: State, signature: Tensor) -> State:
        return watch(state, signature, self.change_threshold)

    def slices_are_independent(self) -> bool:
        return True

    def volume(self, state: State, slices: Tensor) -> tuple[State, State]:
        sample = evenly_spaced(slices).to(self.network.device)
        own = self.network.survey(sample, max(self.volume_layers, 1))
        state, found = self.observe(state, self.signature(own).cpu()), {"surveyed": torch.tensor(True)}
        shift = float(shift_score(self.network.layers[0], own[0])) if self.volume_layers else 0
        if self.reverse and shift > self.reversal_gate:
            levels = tone.tissue_levels(sample)
            other = self.network.survey(tone.reversed_contrast(sample, levels), self.volume_layers)
            if self.misfit(other) < CLEARLY_BETTER * self.misfit(own):
                return state, found | {"levels": levels, "statistics": side_by_side(other)}
        return state, found | ({"statistics": side_by_side(own)} if shift > self.gate else {})

    @replayed
    def predict_picture(self, image: Tensor) -> tuple[Tensor, Tensor]:
        # The statistics of a slice in an empty frame tell its height in the body, and aligning them does harm.
        filled = (image > image.amin()).float().mean() >= FILLED
        if self.colour is not None:
            image = tone.balanced(image, self.colour).where(filled, image)
        rule = Mixed(filled.float() * (self.picture_layers > 0))
        logits = self.network(image, rule, depth=max(self.picture_layers, 1))
        return logits, self.signature(list(rule.seen.values()))

    def predict_surveyed(self, found: State, images: Tensor) -> Tensor:
        return self.predict({name: found[name] for name in ("levels", "statistics") if name in found}, images)

    @replayed
    def predict(self, found: State, images: Tensor) -> Tensor:
        if "levels" in found:
            images = tone.reversed_contrast(images, found["levels"])
        if "statistics" in found:
            return self.network(images, fixed(found["statistics"]), depth=self.volume_layers)
        return self.network(images)

    def signature(self, own: list[Moments]) -> Tensor:
        """How strongly each early channel responds: this tells cameras and scanners apart."""
        return (torch.cat([variance for _, variance in own[: self.signature_layers]]) + 1e-5).log()

    def misfit(self, own: list[Moments]) -> Tensor:
        """What normalising the earlier layers has left wrong in each later one. Gain and offset cannot change it."""
        gaps = [log_spread(layer, found).abs().mean() for layer, found in zip(self.network.layers, own, strict=False)]
        return torch.stack(gaps[1:] or gaps).mean()
