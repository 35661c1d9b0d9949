"""Predicting a case under several corrections, and blending the results as the judge weights them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from edcp.adaptation.method import State, split
from edcp.adaptation.network import Network
from edcp.adaptation.statistics import as_written, fixed
from edcp.methods.parts import judge
from edcp.methods.parts.corrections import Correction
from edcp.methods.parts.trainable import Trainable
from edcp.methods.parts.warps import unzoomed
from edcp.networks import outputs

PLAIN = "nothing"  # the trial of the model as it was given; the others are named by their corrections
# Each trial in a blend runs on all of a case's windows, so one with a fraction of the best one's weight is left out.
LEAST_IN_A_STUDY, FILLING_WEIGHT = 0.25, 1e-3
# A case's own statistics, and teaching, make a network surer whether or not they make it right.
STATISTICS_HANDICAP, STUDENT_HANDICAP = 0.1, 0.02
# The first fades between these shifts: far from its source, the network as it was given is as falsely sure.
NEAR, FAR = 0.25, 0.35


class Trial(NamedTuple):
    """`shown` is how much of each pixel a zoom kept in the frame, and `found` the statistics that were used."""

    probabilities: Tensor
    shown: Tensor | float
    found: State


class Blend(NamedTuple):
    """`merits` has the plain trial's first. `found` lets `again` treat other slices alike, and `words` tell of it."""

    probabilities: Tensor
    merits: Tensor
    found: State
    words: str


@dataclass(frozen=True)
class Trials:
    """What is `known` holds the case's `levels` and `shift`, and any `student` weights for the corrections."""

    network: Network
    corrections: dict[str, Correction]
    student: Trainable | None
    consensus: float
    temperature: float

    def every(self, known: State, sample: Tensor, plain: Trial) -> Blend:
        return self._judged(known, self._tried(self.corrections, known, sample, plain), 0.0, LEAST_IN_A_STUDY)

    def best_against_plain(self, known: State, sample: Tensor, plain: Trial, earlier: Tensor) -> Blend:
        """One of the two. They have no consensus to go by, so the merits that they had on `earlier` cases count too."""
        first = int("student" not in known and len(self.corrections) > 1)  # or it would be the plain trial again
        best = first + int(earlier[1 + first :].argmax())
        tried = self._tried([list(self.corrections)[best]], known, sample, plain)
        return self._judged(known, tried, earlier[[0, best + 1]].to(sample.device), 1.0)

    def again(self, known: State, images: Tensor) -> Tensor:
        """Logits by the blend that `known` holds, if it holds one."""
        weights = {name: known[key] for name in (PLAIN, *self.corrections) if (key := f"weight of {name}") in known}
        if not weights:
            return self.network(images)
        return self.as_logits(_mean({name: self._run(name, known, images) for name in weights}, weights))

    def of_logits(self, logits: Tensor) -> Trial:
        return Trial(outputs.probabilities(logits, self.network.activation), 1.0, {})

    def as_logits(self, probabilities: Tensor) -> Tensor:
        return outputs.as_logits(probabilities, self.network.activation)

    def of_regions(self, probabilities: Tensor) -> Tensor:
        return probabilities[:, int(self.network.activation == "softmax") :]

    def pixels(self, probabilities: Tensor) -> Tensor:
        return judge.thinned(self.of_regions(probabilities))

    def _tried(self, names: Iterable[str], known: State, sample: Tensor, plain: Trial) -> dict[str, Trial]:
        def is_plain(name: str) -> bool:
            return self.corrections[name] == Correction() and "student" not in known

        return {PLAIN: plain} | {name: plain if is_plain(name) else self._run(name, known, sample) for name in names}

    def _run(self, name: str, known: State, images: Tensor) -> Trial:
        """With the statistics that `known` has for this trial, or else the images' own."""
        if name == PLAIN:
            return self.of_logits(self.network(images))
        correction, key = self.corrections[name], f"statistics of {name}"
        own = correction.rule(len(self.network.layers)) if correction.statistics and key not in known else None
        rule = own or (fixed({"statistics": known[key]}) if key in known else as_written)
        weights = split(known["student"], self.student.weights) if self.student and "student" in known else None
        logits = self.network(correction.applied(images, known["levels"]), rule, weights=weights)
        trial = self.of_logits(correction.flipped(logits))
        found = {key: own.statistics["statistics"]} if own else {}
        if correction.zoom == 1:
            return trial._replace(found=found)
        return Trial(*unzoomed(trial.probabilities, correction.zoom), found)

    def _judged(self, known: State, tried: dict[str, Trial], earlier: Tensor | float, least: float) -> Blend:
        plain = self.pixels(tried[PLAIN].probabilities)
        filled = [
            plain
            if each is tried[PLAIN]
            else self.pixels(tried[PLAIN].probabilities.lerp(each.probabilities, each.shown))
            for each in tried.values()
        ]
        merits = judge.merits(torch.stack(filled), self.consensus)
        merits = merits - merits.new_tensor([self._handicap(name, known) for name in tried])
        shares: dict[str, float] = {}
        for name, share in zip(tried, ((merits + earlier) / self.temperature).softmax(0).tolist(), strict=True):
            same = PLAIN if tried[name] is tried[PLAIN] else name
            shares[same] = shares.get(same, 0.0) + share
        shares = {name: share for name, share in shares.items() if share >= least * max(shares.values())}
        words = self._in_words(shares, "student" in known)
        if all(isinstance(tried[name].shown, Tensor) for name in shares):
            shares[PLAIN] = FILLING_WEIGHT
        weights = {name: merits.new_tensor(share) for name, share in shares.items()}
        for name, weight in weights.items():
            known = known | {f"weight of {name}": weight} | tried[name].found
        return Blend(_mean(tried, weights), merits, known, words)

    def _handicap(self, name: str, known: State) -> float:
        if name == PLAIN:
            return 0.0
        if self.corrections[name].statistics:
            return STATISTICS_HANDICAP * float(((FAR - known["shift"]) / (FAR - NEAR)).clamp(0, 1))
        return STUDENT_HANDICAP * ("student" in known)

    @staticmethod
    def _in_words(shares: dict[str, float], taught: bool) -> str:
        names, total = sorted(shares, key=lambda name: -shares[name]), sum(shares.values())
        return "; ".join(
            f"{'self-taught ' * (taught and name != PLAIN)}{name} {shares[name] / total:.0%}" for name in names
        )


def _mean(trials: Mapping[str, Trial], weights: Mapping[str, Tensor]) -> Tensor:
    """One trial at least must show the whole frame."""
    shares = {name: weight * trials[name].shown for name, weight in weights.items()}
    first, *others = (trials[name].probabilities * share for name, share in shares.items())
    return sum(others, first) / sum(shares.values())
