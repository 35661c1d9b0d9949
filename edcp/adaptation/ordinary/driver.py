"""An ordinary method, as the adapter needs one: a function from a state and a case to the next state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.options import instance
from edcp.adaptation.ordinary.keeper import Keeper
from edcp.adaptation.ordinary.model import own_model
from edcp.adaptation.ordinary.surroundings import Counting, Predicting, seeded
from edcp.adaptation.parts import Parts
from edcp.errors import InputError

OWN_ENTRIES = {"origin", "layout", "learned values"}
SEEDS = 2**63 - 1


@dataclass
class Driver(Method):
    """A state's `origin` is the seed and the image's shape that the method was set up with."""

    build: type[Method]
    options: dict[str, Any]

    def prepare(self, image: Tensor) -> None:
        self._origin: list[int] = []
        self._held: Tensor | None = None  # marks the state that the method's objects are known to hold
        self._has_adapted = False

    def start(self, image: Tensor) -> State:
        return {"origin": torch.tensor([self.random.initial_seed() % SEEDS, *image.shape])}

    def sample(self, parts: Parts) -> Tensor:
        return instance(self.build, self.network, self.random, self.options).sample(parts)

    def learn(self, state: State, sample: Tensor) -> Lesson:
        of_step, of_prediction = torch.randint(SEEDS, (2,), generator=self.random)
        with self.adapting(state) as method, seeded(int(of_step), sample.device), Counting(self.network.passes):
            logits, notes = method.adapt(sample.clone()), method.notes
        after = self.keeper.state(state)
        trained = any(after.get(name) is not state.get(name) for name in (after | state).keys() - OWN_ENTRIES)
        after |= {"origin": state["origin"], "learned values": torch.tensor(self._learned_values(after))}
        self._held = after["layout"]
        logits = None if logits is None else self._checked("adapt", logits, sample)
        return Lesson(after, {"seed": of_prediction.clone()}, logits, trained, notes)

    @contextmanager
    def adapting(self, state: State) -> Iterator[Method]:
        """The method, free to leave `state` and to take notes."""
        method, self._held, self._has_adapted = self.holding(state), None, True
        vars(method)["notes"] = dict(method.notes)
        try:
            yield method
        finally:
            del vars(method)["notes"]

    def surveyed(self, lesson: Lesson, sample: Tensor) -> Lesson:
        """With the sample's logits by `forward`, and the statistics that all parts of the case will be given."""
        logits = self._forward(lesson.state | lesson.found, sample, statistics := list[Tensor]())
        found = {f"statistics {turn}": each for turn, each in enumerate(statistics)}
        return lesson._replace(found=lesson.found | found | {"surveyed": torch.tensor(True)}, logits=logits)

    def predict(self, known: State, images: Tensor) -> Tensor:
        parts = [images] if "surveyed" in known else images.split(1)
        return torch.cat([self._forward(known, part, statistics_in(known)) for part in parts])

    def learned_values(self, state: State) -> int:
        return int(state.get("learned values", 0))

    def holding(self, state: State) -> Method:
        """The method, with its objects as `state` has them. After a reset it is set up anew."""
        mark = state.get("layout", state["origin"])
        if state["origin"].tolist() != self._origin or ("layout" not in state and self._has_adapted):
            self._set_up(state["origin"].tolist())
        if mark is not self._held:
            self._held = None
            self.keeper.restore(state)
            self._held = mark
        return self.method

    def placed(self, stored: Lesson) -> Lesson:
        """A stored state is tried at once, so that a wrong one is refused before it replaces the adapter's."""
        try:
            self.holding(stored.state)
        except InputError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(f"the state is damaged, or of another version of the method ({error!r})") from error
        return stored

    def _set_up(self, origin: list[int]) -> None:
        self._origin, self._held, self._has_adapted = [], None, False
        self.method = instance(self.build, self.network, torch.default_generator, self.options)
        self.method.model, passes = own_model(self.network), self.network.passes.copy()
        with seeded(origin[0], self.network.device):
            self.method.setup(torch.zeros(origin[1:], device=self.network.device))
        self.network.passes.subtract(self.network.passes - passes)  # or resuming would count them again
        self.keeper, self._origin = Keeper(self.method, self.network.device), origin

    def _forward(self, known: State, images: Tensor, statistics: list[Tensor]) -> Tensor:
        method, self._held = self.holding(known), None
        statistics[:] = [each.to(images.device) for each in statistics]
        with seeded(int(known.get("seed", 0)), images.device), torch.no_grad(), Predicting(statistics):
            return self._checked("forward", method.forward(images.clone()), images)

    def _checked(self, step: str, logits: object, images: Tensor) -> Tensor:
        wanted = (len(images), self.network.out_channels, *images.shape[2:])
        if not isinstance(logits, Tensor) or logits.shape != wanted or not logits.is_floating_point():
            found = f"{logits.dtype} {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            raise InputError(f"{self.build.__name__}.{step} must return logits of shape {wanted}, not {found}")
        return logits.detach().to(torch.float32, copy=True)

    def _learned_values(self, state: State) -> int:
        """Those that the method's optimisers hold or, if it has none, those of the parameters that have changed."""
        held = {id(weight): weight for weight in optimised(self.keeper)}.values()
        fixtures = (fixture.value for path, fixture in self.keeper.fixtures.items() if path in state)
        return sum(weight.numel() for weight in held or [each for each in fixtures if isinstance(each, nn.Parameter)])


def optimised(keeper: Keeper) -> list[Tensor]:
    optimisers = (each.value for each in keeper.fixtures.values() if isinstance(each.value, torch.optim.Optimizer))
    return [weight for optimiser in optimisers for group in optimiser.param_groups for weight in group["params"]]


def statistics_in(known: State) -> list[Tensor]:
    return [known[f"statistics {turn}"] for turn in range(sum(name.startswith("statistics ") for name in known))]
