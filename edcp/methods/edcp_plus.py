"""edcp-plus: study a few cases of each domain, then reuse what suited them. See docs/edcp-plus.md."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor

from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.needs import SCALES
from edcp.adaptation.statistics import Noting
from edcp.methods.parts import judge, memory
from edcp.methods.parts.adam import start_adam
from edcp.methods.parts.change import early_layers, start_watching, watched
from edcp.methods.parts.corrections import corrections
from edcp.methods.parts.student import taught
from edcp.methods.parts.tones import levels_of
from edcp.methods.parts.trainable import Trainable
from edcp.methods.parts.trials import Blend, Trial, Trials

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
        # Without a task to say so, left and right may differ.
        mirrors = network.mirrored_axes(image) if self.zooms and network.mirror else []
        offered = corrections(self.statistics and network.has_batch_norm, self.tones, self.zooms, mirrors)
        self.trials = Trials(network, offered, self.student, self.consensus, self.temperature)

    def start(self, image: Tensor) -> State:
        return start_watching() | memory.start_memory() | (start_adam(self.student.source) if self.student else {})

    def learn(self, state: State, sample: Tensor) -> Lesson:
        logits = self.network(sample, early := Noting(), depth=early_layers(self.network.layers))
        state = memory.faded(watched(state, early, self.network.layers, sample, self.change_threshold))
        plain, levels = self.trials.of_logits(logits), levels_of(sample)
        pixels = self.trials.pixels(plain.probabilities)
        look = memory.look_of(sample, levels, judge.sureness(pixels))
        advice = None if self.thorough else memory.advice(state, look, self.radius)
        notes: dict[str, float | bool | str] = {"new_domain": bool(state["new domain"]), "studied": False}
        if not pixels.max() > HINT or (advice and advice.change < self.tolerance):
            return Lesson(state, logits=logits, notes=notes | {"done": "nothing"})
        case = {"levels": levels} | ({"shift": early.shift()} if self.network.has_batch_norm else {})
        learned = memory.student_for(state, look, self.radius)
        if advice:
            blend = self.trials.best_against_plain(self.known(case, learned), sample, plain, advice.merits)
        else:
            state, blend = self.studied(state, sample, plain, case, look, learned)
        notes = notes | {"studied": not advice, "done": blend.words}
        return Lesson(state, blend.found, self.trials.as_logits(blend.probabilities), not advice, notes)

    def predict(self, known: State, images: Tensor) -> Tensor:
        return self.trials.again(known, images)

    def studied(
        self, state: State, sample: Tensor, plain: Trial, case: State, look: Tensor, learned: Tensor | None
    ) -> tuple[State, Blend]:
        blend = first = self.trials.every(self.known(case, learned), sample, plain)
        change = judge.change(*(self.trials.pixels(each.probabilities) for each in (plain, blend)))
        if self.student:
            state = state | {"learned": self.student.source if learned is None else learned.to(sample.device)}
        if self.student and change >= self.tolerance:
            masks = (self.trials.of_regions(blend.probabilities) > 0.5).float()
            # Two steps for each picture or slice: more would teach it one picture by heart.
            for _ in range(min(self.steps, 2 * sample[:, 0, ..., 0, 0].numel())):
                state = taught(self.student, state, sample, masks, case["levels"], self.random, self.learning_rate)
            blend = self.trials.every(self.known(case, state["learned"]), sample, plain)
        return memory.remembered(state, look, first.merits, change), blend

    def known(self, case: State, learned: Tensor | None) -> State:
        """Weights that are still the model's are left out, since its fused back end is faster."""
        if learned is None or not self.student or learned.to(self.network.device).equal(self.student.source):
            return case
        return case | {"student": learned.to(self.network.device)}
