"""A table: its numbers, how they print, and which are best."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

LEAST_P = 0.001


class Column(NamedTuple):
    """Neighbours of one `group` stand under its name. A `signed` number shows its plus too."""

    name: str
    best: Literal["high", "low"] | None = None
    digits: int = 1
    group: str = ""
    signed: bool = False

    @property
    def heading(self) -> str:
        return f"{self.group} {self.name}".strip()

    def printed(self, number: float) -> str:
        if math.isnan(number):
            return ""
        sign = "+" if self.signed and round(number, self.digits) else ""
        return f"{number:{sign}z.{self.digits}f}".replace("-", "\N{MINUS SIGN}")


METHOD = Column("Method")


class PValue(float):
    """A chance, which prints as a bound when it is tiny."""


class Mean(NamedTuple):
    """`spread` is a standard deviation."""

    value: float
    spread: float = math.nan
    significant: bool = False


class Interval(NamedTuple):
    low: float
    high: float


Value = str | float | Mean | Interval


class Line(NamedTuple):
    """A missing number is NaN. Published figures are not `ranked` with ours. A `ruled` line has a rule under it."""

    values: Sequence[Value]
    ranked: bool = True
    ruled: bool = False


class Cell(NamedTuple):
    text: str
    mark: Literal["best", "second"] | None = None
    spread: str = ""
    significant: bool = False


@dataclass
class Table:
    """`labels` are the names to print for the rows in the column `METHOD`."""

    title: str
    columns: list[Column]
    lines: list[Line]
    notes: list[str] = field(default_factory=list)
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def numeric(self) -> list[bool]:
        return [not any(isinstance(value, str) for value in values) for values in self.by_column()]

    def by_column(self) -> list[list[Value]]:
        return [[line.values[index] for line in self.lines] for index in range(len(self.columns))]

    def groups(self) -> list[tuple[str, int]]:
        """The upper heading's names and how many columns each spans; nothing if no column has a group."""
        spans = [(name, len(list(members))) for name, members in groupby(column.group for column in self.columns)]
        return spans if any(name for name, _ in spans) else []

    def cells(self) -> list[list[Cell]]:
        return [list(cells) for cells in zip(*map(self.column_cells, self.columns, self.by_column()), strict=True)]

    def column_cells(self, column: Column, values: list[Value]) -> Iterator[Cell]:
        """Values that print alike share a mark. If all do there is none, and of two values neither is second."""
        ranks = [
            round(number(value), column.digits) if line.ranked and column.best else math.nan
            for value, line in zip(values, self.lines, strict=True)
        ]
        order = sorted({rank for rank in ranks if not math.isnan(rank)}, reverse=column.best == "high")
        best, second = order[:2] if len(order) > 1 else (None, None)
        if sum(not math.isnan(rank) for rank in ranks) == 2:
            second = None
        for value, rank, line in zip(values, ranks, self.lines, strict=True):
            cell = self.cell(value, column if line.ranked else column._replace(signed=False))
            yield cell._replace(mark="best" if rank == best else "second" if rank == second else None)

    def cell(self, value: Value, column: Column) -> Cell:
        match value:
            case str():
                return Cell(self.labels.get(value, value) if column == METHOD else value)
            case Mean(mean, spread, significant):
                return Cell(column.printed(mean), None, column._replace(signed=False).printed(spread), significant)
            case Interval(low, high):
                return Cell("" if math.isnan(low) else f"[{column.printed(low)}, {column.printed(high)}]")
            case PValue():
                return Cell(f"<{LEAST_P}" if value < LEAST_P else Column("", digits=3).printed(value))
            case _:
                return Cell(column.printed(value))


def number(value: Value) -> float:
    if isinstance(value, Mean):
        return float(value.value)
    return math.nan if isinstance(value, str | Interval) else float(value)
