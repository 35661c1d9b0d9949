"""A table, and its forms as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from edcp.evaluation.records import csv_line
from edcp.files import write_text

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
)


class Column(NamedTuple):
    name: str
    best: Literal["high", "low"] | None = None
    digits: int = 2


class Line(NamedTuple):
    """A missing number is NaN. Published figures are not `ranked` with ours."""

    values: Sequence[str | float]
    ranked: bool = True


class Cell(NamedTuple):
    text: str
    number: bool
    mark: Literal["best", "second"] | None = None


@dataclass
class Table:
    title: str
    columns: list[Column]
    lines: list[Line]
    notes: list[str] = field(default_factory=list)

    @property
    def numeric(self) -> list[bool]:
        return [
            not any(isinstance(line.values[index], str) for line in self.lines) for index in range(len(self.columns))
        ]

    def save(self, path: Path) -> None:
        write_text(path, WRITERS[path.suffix](self))

    def cells(self) -> list[list[Cell]]:
        by_column = [self.column_cells(index, column) for index, column in enumerate(self.columns)]
        return [list(cells) for cells in zip(*by_column, strict=True)]

    def column_cells(self, index: int, column: Column) -> list[Cell]:
        """Values that print alike share a mark, and a column with nothing to tell apart has none."""
        cells = [cell(line.values[index], column.digits) for line in self.lines]
        ranked = [place for place, line in enumerate(self.lines) if line.ranked and cells[place].text]
        texts = {cells[place].text for place in ranked}
        if column.best and len(texts) > 1:
            best, second, *_ = sorted(texts, key=float, reverse=column.best == "high")
            for place in ranked:
                text = cells[place].text
                cells[place] = Cell(text, True, "best" if text == best else "second" if text == second else None)
        return cells


def cell(value: str | float, digits: int) -> Cell:
    if isinstance(value, str):
        return Cell(value, number=False)
    return Cell("" if math.isnan(value) else f"{value:z.{digits}f}", number=True)


def as_csv(table: Table) -> str:
    """Numbers stay numbers, so the marks and notes have columns of their own."""
    names = [column.name for column in table.columns]
    lines = [csv_line([*names, "Best in", "Second in", "Notes"])]
    for cells in table.cells():
        values = [Decimal(each.text) if each.number and each.text else each.text for each in cells]
        marked = list(zip(names, cells, strict=True))
        marks = ["; ".join(name for name, each in marked if each.mark == mark) for mark in ("best", "second")]
        lines.append(csv_line([*values, *marks, " ".join(table.notes)]))
    return "".join(lines)


def styled(table: Table, escape: Callable[[str], str], best: str, second: str) -> list[list[str]]:
    """The heading and then each line, as escaped text with its marks."""
    styles = {"best": best, "second": second, None: "%s"}
    heading = [escape(column.name) for column in table.columns]
    return [heading, *([styles[each.mark] % escape(each.text) for each in cells] for cells in table.cells())]


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(text.splitlines()))


def as_markdown(table: Table) -> str:
    heading, *lines = styled(table, markdown_text, "**%s**", "<ins>%s</ins>")
    rule = ["--:" if numeric else ":--" for numeric in table.numeric]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in [heading, rule, *lines])
    return f"**{markdown_text(table.title)}**\n\n{grid}\n\n{markdown_text(' '.join(table.notes))}\n"


def latex_text(text: str) -> str:
    return text.translate(LATEX_ESCAPES)


def as_latex(table: Table) -> str:
    styles = r"\textbf{%s}", r"\underline{%s}"
    heading, *lines = (" & ".join(cells) + r" \\" for cells in styled(table, latex_text, *styles))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    parts = [
        "% Needs the booktabs and graphicx packages.",
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\caption{{{latex_text(' '.join([f'{table.title}.', *table.notes]))}}}",
        r"\end{table*}",
    ]
    return "\n".join(parts) + "\n"


WRITERS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
