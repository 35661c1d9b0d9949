"""A table as CSV. Numbers stay numbers, so whatever else a cell says has a column of its own."""

import math
from collections.abc import Iterator
from decimal import Decimal

from edcp.evaluation.records import csv_line
from edcp.report.table import METHOD, Column, Interval, Mean, PValue, Table, Value, number

Field = str | Decimal


def as_csv(table: Table) -> str:
    columns = [each for pair in zip(table.columns, table.by_column(), strict=True) for each in fields(*pair)]
    lines = [dict(zip((column.heading for column in table.columns), cells, strict=True)) for cells in table.cells()]
    if METHOD in table.columns:
        columns.append(("Label", [line[METHOD.heading].text for line in lines]))
    for heading, mark in [("Best in", "best"), ("Second in", "second")]:
        columns.append((heading, ["; ".join(name for name in line if line[name].mark == mark) for line in lines]))
    if any(significant := ["; ".join(name for name in line if line[name].significant) for line in lines]):
        columns.append(("Significant in", list(significant)))
    columns.append(("Notes", [" ".join(table.notes)] * len(lines)))
    return "".join(map(csv_line, zip(*([heading, *values] for heading, values in columns), strict=True)))


def fields(column: Column, values: list[Value]) -> Iterator[tuple[str, list[Field]]]:
    def field(value: Value) -> Field:
        if isinstance(value, str):
            return value
        if math.isnan(number(value)):
            return ""
        form = ".3g" if isinstance(value, PValue) else f"z.{column.digits and max(column.digits, 2)}f"
        return Decimal(format(number(value), form))

    if any(isinstance(value, Interval) for value in values):
        for index, end in enumerate(["from", "to"]):
            ends = [value[index] if isinstance(value, Interval) else math.nan for value in values]
            yield f"{column.heading} {end}", list(map(field, ends))
        return
    yield column.heading, list(map(field, values))
    spreads = [field(value.spread) if isinstance(value, Mean) else "" for value in values]
    if set(spreads) - {""}:
        yield f"{column.heading} SD", spreads
