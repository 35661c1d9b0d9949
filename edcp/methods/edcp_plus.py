"""edcp-plus: prompts and early statistics found from the case itself, with no gradient. See docs/edcp-plus.md."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Method, State, Step, evenly_spaced, slices_at_once
from edcp.adaptation.replay import replayed
from edcp.adaptation.statistics import Mixed, Moments, fixed, side_by_side
from edcp.methods.parts import tone
from edcp.methods.parts.change import PICTURES, VOLUMES, start_watching, watch
from edcp.networks.outputs import doubt

SIGNATURE_LAYERS = 7
FILLED = 0.75  # the least share of a picture that holds signal, for its statistics to tell its camera
CLEARLY_SURER = 0.9
MOST_PARTS_TOGETHER = 3

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass
class EdcpPlus(Method):
    """A picture is given the source's colour, and mostly its own statistics in the first `picture_depth` of the layers.

    A volume whose shift score is above `reversal_gate` has its contrast reversed, if the network is then clearly surer
    of what it finds. If it is reversed or above `gate`, it has its own statistics in the first `volume_depth`.
    """

    picture_depth: Share = 0.25
    picture_share: Share = 0.85
    volume_depth: Share = 0.4
    gate: NonNegativeFloat = 0.5
    reversal_gate: NonNegativeFloat = 0.1
    balance: bool = True
    reverse: bool = True
    change_threshold: float = 0.15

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
            # A 3D volume is its own sample, so a trial has already predicted it.
            return Step(found["logits"] if "logits" in found else self.predict_surveyed(found, image), state)
        logits, signature = self.predict_picture(image)
        return Step(logits, state, signature=signature)

    def observe(self, state: State, signature: Tensor) -> State:
        return watch(state, signature, self.change_threshold, PICTURES)

    def slices_are_independent(self) -> bool:
        return True

    def volume(self, state: State, slices: Tensor) -> tuple[State, State]:
        sample = evenly_spaced(slices).to(self.network.device)
        own = self.network.survey(sample if sample.ndim == 4 else middle_slab(sample), self.signature_layers)
        state = watch(state, self.signature(own).cpu(), self.change_threshold, VOLUMES)
        return state, {"surveyed": torch.tensor(True)} | (self.correction(sample) if self.volume_layers else {})

    def correction(self, sample: Tensor) -> State:
        shift = self.network.shift(sample)
        may_reverse = self.reverse and shift > self.reversal_gate
        if not may_reverse and not shift > self.gate:
            return {}
        as_it_is = self.trial(sample)
        if may_reverse:
            levels = tone.tissue_levels(sample)
            other = self.trial(tone.reversed_contrast(sample, levels))
            # Both have their own statistics, so that contrast alone decides. Where either finds nothing, this is false.
            if other["doubt"] < CLEARLY_SURER * as_it_is["doubt"]:
                return other | {"levels": levels}
        return as_it_is if shift > self.gate else {}

    def trial(self, sample: Tensor) -> State:
        own, parts = Mixed(1.0), sample.split(slices_at_once(sample))
        if len(parts) <= MOST_PARTS_TOGETHER:
            logits = self.network(sample, own, depth=self.volume_layers)
            statistics = side_by_side(list(own.seen.values()))
        else:
            # Only the early layers have to see all slices together.
            statistics = side_by_side(self.network.survey(sample, self.volume_layers))
            logits = torch.cat([self.predict({"statistics": statistics}, part) for part in parts])
        return {"logits": logits, "doubt": doubt(logits, self.network.activation), "statistics": statistics}

    @replayed
    def predict_picture(self, image: Tensor) -> tuple[Tensor, Tensor]:
        # The statistics of a slice in an empty frame tell its height in the body, and aligning them does harm.
        filled = (image > image.amin()).float().mean() >= FILLED
        if self.colour is not None:
            image = tone.balanced(image, self.colour).where(filled, image)
        rule = Mixed(filled * (self.picture_share if self.picture_layers else 0.0))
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


def middle_slab(volume: Tensor) -> Tensor:
    """An eighth of the first axis, and at least 16 planes: enough for a signature."""
    planes = min(max(16, volume.shape[2] // 8), volume.shape[2])
    return volume.narrow(2, (volume.shape[2] - planes) // 2, planes)
