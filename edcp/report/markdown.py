"""A table as Markdown, which has one line of headings."""

import re

from edcp.report.table import Cell, Table

MARKS = {"best": "**%s**", "second": "<ins>%s</ins>", None: "%s"}


def as_markdown(table: Table) -> str:
    heading = [text(column.heading) for column in table.columns]
    rule = ["--:" if numeric else ":--" for numeric in table.numeric]
    lines = [heading, rule, *(map(styled, cells) for cells in table.cells())]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"**{text(table.title)}**\n\n{grid}\n\n{text(' '.join(table.notes))}\n"


def styled(cell: Cell) -> str:
    return MARKS[cell.mark] % text(cell.text) + f" ± {cell.spread}" * bool(cell.spread) + "†" * cell.significant


def text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(words.splitlines()))
