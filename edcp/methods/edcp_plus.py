"""edcp-plus: study a few cases of each domain, then reuse what suited them. See docs/edcp-plus.md."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.needs import SCALES
from edcp.adaptation.statistics import Noting
from edcp.methods.parts import judge, memory
from edcp.methods.parts.adam import start_adam
from edcp.methods.parts.change import signature_layers, start_watching, watched
from edcp.methods.parts.corrections import corrections
from edcp.methods.parts.student import taught
from edcp.methods.parts.tones import levels_of
from edcp.methods.parts.trainable import Trainable
from edcp.methods.parts.trials import Blend, Trials

HINT = 0.02  # where the model gives no pixel this probability, a finding would be the correction's invention


@dataclass
class EdcpPlus(Method):
    """A case unlike those studied so far is tried under every correction, and a judge weights the results.

    A familiar one gets the correction that suited its like, or none if their masks changed by under `tolerance`.
    A network with no BatchNorm statistics to swap also takes up to `steps` steps towards a studied case's mask.
    """

    thorough: bool = False
    statistics: bool = True
    tones: bool = True
    zooms: bool = True
    steps: NonNegativeInt = 8
    learning_rate: NonNegativeFloat = 5e-3
    consensus: NonNegativeFloat = 0.5
    temperature: PositiveFloat = 0.02
    tolerance: NonNegativeFloat = 0.04
    radius: NonNegativeFloat = 0.12
    change_threshold: float = 0.15

    notes = {"studied": False, "done": ""}  # noqa: RUF012

    def prepare(self, image: Tensor) -> None:
        network = self.network
        teachable = self.steps and SCALES.is_met(network) and not network.has_batch_norm
        self.student = Trainable(network, network.layers) if teachable else None
        offered = corrections(self.statistics and network.has_batch_norm, self.tones, self.zooms)
        self.trials = Trials(network, offered, self.student, self.consensus, self.temperature)

    def start(self, image: Tensor) -> State:
        return start_watching() | memory.start_memory() | (start_adam(self.student.source) if self.student else {})

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits = self.network(sample, early := Noting(), depth=signature_layers(self.network.layers))
        state = memory.faded(watched(state, early, sample, self.change_threshold))
        plain, levels = self.trials.of_logits(logits), levels_of(sample)
        pixels = self.trials.pixels(plain.probabilities)
        look = memory.look_of(sample, levels, judge.sureness(pixels))
        advice = None if self.thorough else memory.advice(state, look, self.radius)
        notes = {"new_domain": bool(state["new domain"]), "studied": False}
        if not pixels.max() > HINT or (advice and advice.change < self.tolerance):
            return Lesson(state, logits=logits, notes=notes | {"done": "nothing"})
        if advice:
            blend = self.trials.best_against_plain(self.known(state, levels), sample, plain, advice.merits)
        else:
            blend = self.trials.every(self.known(state, levels), sample, plain)
            change = judge.change(pixels, self.trials.pixels(blend.probabilities))
            state = memory.remembered(state, look, blend.merits, change)
            if self.student and change >= self.tolerance:
                state = self.after_teaching(self.student, state, sample, levels, blend)
                blend = self.trials.every(self.known(state, levels), sample, plain) if self.thorough else blend
        notes |= {"studied": not advice}
        return Lesson(
            state, blend.found, self.trials.as_logits(blend.probabilities), not advice, notes | {"done": blend.words}
        )

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trials.again(known, images)

    def known(self, state: State, levels: Tensor) -> State:
        return {"levels": levels} | ({"student": state["learned"]} if self.student and state["steps"] > 0 else {})

    def after_teaching(self, student: Trainable, state: State, sample: Tensor, levels: Tensor, blend: Blend) -> State:
        """Two steps for each picture or slice, up to the limit: more would teach it one picture by heart."""
        masks = (self.trials.of_regions(blend.probabilities) > 0.5).float()
        for _ in range(min(self.steps, 2 * sample[:, 0, ..., 0, 0].numel())):
            state = taught(student, state, sample, masks, levels, self.random, self.learning_rate)
        return state
