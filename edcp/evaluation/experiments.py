"""Experiments, and the streams that they ask for."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from edcp.errors import InputError
from edcp.evaluation.orders import Order, Route, routes
from edcp.evaluation.settings import Name, Row, Stream
from edcp.settings import Settings
from edcp.tasks import Task

View = Literal[
    "dice", "distances", "gain", "orders", "recipes", "forgetting", "harm", "detection", "settings",
    "efficiency", "rounds", "timeline", "summary", "quality",
    "table1", "table2", "table3", "table4", "table5", "figure3", "figure4",
]  # fmt: skip
PAPER_VIEWS = ("table1", "table2", "table3", "table4", "table5", "figure3", "figure4")
MEASURED_VIEWS = {"efficiency", "table4", "table5"}
VIEWS_AGAINST_SOURCE = {"gain", "harm", "summary", "table4", *MEASURED_VIEWS}
MOST_EXAMPLE_ROWS = 6
Item = TypeVar("Item")


def distinct(items: tuple[Item, ...]) -> tuple[Item, ...]:
    if repeated := [item for index, item in enumerate(items) if item in items[:index]]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return items


Several = Annotated[tuple[Item, ...], Field(min_length=1), AfterValidator(distinct)]


class Run(NamedTuple):
    row: str
    order: str
    stream: Stream


class Experiment(Settings):
    """Every row on every recipe, source, order and seed; `show` lists the tables and figures to make of it.

    `paired` gives the first order the first seed, and so on. The rows in `once` get only the first order and seed.
    The others are tested against the row `reference`, or else against no adaptation.
    """

    rows: Several[str]
    reference: str | None = None
    show: Several[View] = ("dice", "gain", "distances", "timeline")
    sources: Several[str] | None = None
    recipes: Several[Literal["plain", "moderate", "strong"]] = ("plain",)
    orders: Several[Order] = ("paper",)
    seeds: Several[int] = (0,)
    paired: bool = False
    once: tuple[str, ...] = ()
    rounds: PositiveInt = 1
    split: Literal["report", "tune"] = "report"

    @model_validator(mode="after")
    def check(self) -> Self:
        if strays := [row for row in self.once if row not in self.rows]:
            raise ValueError(f"`once` names {strays[0]!r}, which is not among the experiment's rows")
        if self.reference not in (None, *self.rows):
            raise ValueError(f"`reference` names {self.reference!r}, which is not among the experiment's rows")
        if self.orders == ("own",):
            raise ValueError("`own` goes beside another order, as in [paper, own]")
        return self

    def runs(self, domains: tuple[str, ...], foreign: tuple[str, ...] = ()) -> Iterator[Run]:
        sources = [domain for domain in domains + foreign if self.sources is None or domain in self.sources]
        for recipe, source in itertools.product(self.recipes, sources):
            shared = {"recipe": recipe, "source": source, "rounds": self.rounds, "split": self.split}
            for route, seed, first in self.draws(routes(self.orders, source, domains)):
                stream = Stream.model_validate(shared | {"domains": route.domains, "mixed": route.mixed, "seed": seed})
                yield from (Run(row, route.label, stream) for row in self.rows if first or row not in self.once)

    def draws(self, found: list[Route]) -> Iterator[tuple[Route, int, bool]]:
        """Each order with a seed, and whether the rows in `once` take part. Own-domain streams get every seed."""
        others = [route for route in found if route.label != "own"]
        if self.paired and len(others) != len(self.seeds):
            raise InputError(f"`paired` needs a seed for each order, not {len(self.seeds)} for {len(others)}")
        pairs = zip(others, self.seeds, strict=True) if self.paired else itertools.product(others, self.seeds)
        own = itertools.product([route for route in found if route.label == "own"], self.seeds)
        for group in (pairs, own):
            yield from ((route, seed, index == 0) for index, (route, seed) in enumerate(group))


class Benchmark(Settings):
    """One task with its experiments, and what the reader of its tables must be told.

    `domains` are those present, in the paper's order. `as_published` says that data, sizes and protocol are the
    paper's, so that its figures may stand beside ours. `leaking` says that training patients are streamed.
    Those of one `pool` differ in `training_seed` alone, and share their tables. The summary has a column for each
    `data`. `row_labels` are the names to print for rows, and `labels` those for tasks, data, domains and regions.
    `foreign` are the sources that were trained on none of the domains.
    """

    name: Name
    pool: Name | None = None
    data: str = ""
    training_seed: int = 0
    task: Task
    domains: Several[str]
    absent: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    rows: dict[Name, Row]
    experiments: dict[Name, Experiment]
    row_labels: dict[str, str] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    own_networks: bool = False
    synthetic: bool = False
    label_centred: bool = False
    leaking: bool = False
    as_published: bool = False

    @model_validator(mode="after")
    def check(self) -> Self:
        for name, experiment in self.experiments.items():
            if problem := next(self.problems(experiment), None):
                raise ValueError(f"experiment {name!r} {problem}")
        distinct(tuple(view for each in self.experiments.values() for view in each.show if view in PAPER_VIEWS))
        budgets = {name: len(self.rows[name].candidates()) for name in self.streams() if self.rows[name].sweep}
        if len(set(budgets.values())) > 1:
            raise ValueError(f"every sweep must try the same number of settings, but they try {budgets}")
        return self

    def problems(self, experiment: Experiment) -> Iterator[str]:
        named = [domain for order in experiment.orders if isinstance(order, tuple) for domain in order]
        for domain in (*named, *(source for source in experiment.sources or () if source not in self.foreign)):
            if domain not in self.domains + self.absent:
                yield f"names the domain {domain!r}; there are {', '.join(self.domains)}"
        if experiment.sources and not set(experiment.sources) & {*self.domains, *self.foreign}:
            yield "has no source that is present"
        yield from (f"names the row {row!r}, which is not defined" for row in experiment.rows if row not in self.rows)
        if (views := VIEWS_AGAINST_SOURCE & set(experiment.show)) and self.baseline(experiment) is None:
            yield f"shows {min(views)}, which needs a row with the method `source`"

    @property
    def task_name(self) -> str:
        return self.pool or self.name

    @property
    def network_kind(self) -> str:
        """The task says nothing of the layers in a user's own networks."""
        return "Own" if self.own_networks else f"{self.task.norm.title()}Norm"

    def runs(self, experiment: Experiment) -> Iterator[Run]:
        return experiment.runs(self.domains, self.foreign)

    def baseline(self, experiment: Experiment) -> str | None:
        return next((row for row in experiment.rows if self.rows[row].method == "source"), None)

    def reference(self, experiment: Experiment) -> str | None:
        return experiment.reference or self.baseline(experiment)

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    def row_label(self, row: str) -> str:
        return self.row_labels.get(row, row)

    def streams(self) -> dict[str, list[Stream]]:
        """The streams of each row that some experiment uses. One that several experiments share is listed once."""
        found: dict[str, dict[Stream, None]] = {}
        for experiment in self.experiments.values():
            for run in self.runs(experiment):
                found.setdefault(run.row, {})[run.stream] = None
        return {row: list(streams) for row, streams in found.items()}

    def sweeps(self) -> dict[str, list[Stream]]:
        """Each swept row's tuning streams: the same sources for all, in the paper's order, on the row's recipes."""
        swept = {row: streams for row, streams in self.streams().items() if self.rows[row].sweep}
        sources = {stream.source for streams in swept.values() for stream in streams}
        return {
            row: [
                Stream(recipe=recipe, source=source, domains=route.domains, split="tune")
                for recipe in sorted({stream.recipe for stream in streams})
                for source in sorted(sources)
                for route in routes(["paper"], source, self.domains)
            ]
            for row, streams in swept.items()
        }

    def first_stream(self, experiment: Experiment) -> Stream:
        return next(self.runs(experiment)).stream

    def measurements(self) -> dict[str, Stream]:
        """The rows whose cost is measured, all on one stream so that their times can be compared."""
        measured = [each for each in self.experiments.values() if MEASURED_VIEWS & set(each.show)]
        return {row: self.first_stream(measured[0]) for experiment in measured for row in experiment.rows}

    def example(self) -> tuple[list[str], Stream] | None:
        """The rows and stream of Figure 4. Of too many rows, no adaptation, the reference and the last ones stay."""
        for each in self.experiments.values():
            if "figure4" in each.show:
                wanted = dict.fromkeys(filter(None, [self.baseline(each), each.reference, *reversed(each.rows)]))
                return [row for row in each.rows if row in list(wanted)[:MOST_EXAMPLE_ROWS]], self.first_stream(each)
        return None
