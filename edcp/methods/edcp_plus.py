"""edcp-plus: prompts and early statistics found from the case itself, with no gradient. See docs/edcp-plus.md."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.needs import SOURCE_STATISTICS
from edcp.adaptation.statistics import Mixed, fixed
from edcp.methods.parts.change import PICTURES, VOLUMES, start_watching, watch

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
    reverse: bool = False
    change_threshold: float = 0.15

    needs = (SOURCE_STATISTICS,)

    def prepare(self, image: Tensor) -> None:
        count = len(self.network.layers) * self.network.has_batch_norm
        self.picture_layers, self.volume_layers = round(self.picture_depth * count), round(self.volume_depth * count)
        self.signature_layers = max(1, min(SIGNATURE_LAYERS, self.picture_layers, self.volume_layers))

    def start(self, image: Tensor) -> State:
        return start_watching()

    def learn(self, state: State, sample: Tensor) -> Lesson:
        is_picture = sample.ndim == 4 and len(sample) == 1
        own = self.network.survey(sample, self.signature_layers)
        signature = (torch.cat([variance for _, variance in own]) + 1e-5).log().cpu()
        state = watch(state, signature, self.change_threshold, PICTURES if is_picture else VOLUMES)
        notes = {"new_domain": bool(state["new domain"])}
        if not is_picture and not self.network.shift(sample) > self.gate:
            return Lesson(state, notes=notes)
        depth = self.picture_layers if is_picture else self.volume_layers
        logits = self.network(sample, rule := Mixed(self.picture_share if is_picture else 1.0), depth=depth)
        return Lesson(state, rule.statistics, logits, notes=notes)

    def predict(self, known: State, images: Tensor) -> Tensor:
        width = known["statistics"].shape[1] if "statistics" in known else 0
        depth = sum(layer.columns.stop <= width for layer in self.network.layers)
        return self.network(images, fixed(known), depth=depth)
