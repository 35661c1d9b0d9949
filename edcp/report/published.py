"""The figures in the paper's Tables 1 to 5, to stand beside ours where the protocol is the same."""

import itertools
import math

from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Row
from edcp.report.study import Study
from edcp.report.table import Line, Table

SITES = ("A", "B", "C", "D", "E")
SEQUENCES = ("T1", "T1ce", "T2", "FLAIR")
MODALITIES = ("MR", "CT")
DOMAINS = {"table1": SITES, "table2": SEQUENCES, "table3": MODALITIES, "table4": SITES, "table5": SITES}


def by_source(sources: tuple[str, ...], regions: tuple[str, ...]) -> list[str]:
    return [*map(" ".join, itertools.product(sources, regions)), "Average"]


COLUMNS = {
    "table1": by_source(SITES, ("cup", "disc")),
    "table2": by_source(SEQUENCES, ("WT", "TC", "ET")),
    "table3": by_source(MODALITIES, ("AA", "LA", "LV", "MYO")),
    "table4": ["Dice", "Time", "Parameters"],
    "table5": ["Time", "Parameters", "Forward passes", "Backward passes", "Peak memory (MB)"],
}
# By method, and then the options that are switched off.
FIGURES: dict[str, dict[str, tuple[float, ...]]] = {
    "table1": {
        "source": (50.81, 71.91, 68.50, 82.46, 54.02, 73.50, 48.41, 66.25, 49.93, 71.05, 63.68),
        "tent": (62.93, 72.47, 72.23, 82.21, 56.30, 75.15, 50.21, 64.87, 50.05, 77.11, 66.35),
        "cotta": (55.92, 66.15, 69.03, 82.15, 56.22, 72.10, 50.23, 66.85, 56.27, 76.58, 65.15),
        "sar": (61.27, 77.46, 69.03, 80.46, 53.30, 70.83, 55.84, 69.58, 57.28, 80.06, 67.51),
        "vptta": (61.34, 76.28, 69.92, 82.93, 55.00, 73.26, 53.59, 68.89, 53.89, 75.42, 67.05),
        "edcp": (63.75, 77.81, 72.12, 84.05, 58.29, 75.45, 54.39, 68.89, 57.30, 78.27, 69.03),
    },
    "table2": {
        "source": (29.47, 20.11, 17.20, 42.14, 23.86, 14.58, 31.74, 19.47, 10.91, 34.87, 26.49, 17.68, 24.04),
        "tent": (11.36, 19.09, 28.43, 17.56, 13.91, 23.01, 1.28, 10.24, 19.42, 11.93, 15.65, 14.17, 15.50),
        "cotta": (5.34, 14.87, 25.90, 9.88, 14.38, 25.26, 0.86, 11.29, 22.10, 2.93, 10.17, 20.48, 13.62),
        "sar": (22.05, 23.00, 26.01, 41.95, 22.98, 14.94, 32.46, 19.62, 11.38, 34.23, 26.36, 17.25, 24.35),
        "vptta": (25.75, 14.70, 16.16, 21.16, 14.94, 13.13, 20.16, 10.98, 4.38, 21.35, 14.06, 9.32, 15.51),
        "edcp": (44.94, 25.87, 24.06, 47.49, 25.22, 17.86, 38.99, 22.95, 14.00, 34.96, 26.17, 22.64, 28.76),
    },
    "table3": {
        "source": (52.30, 79.01, 86.70, 71.41, 45.33, 35.51, 71.73, 69.00, 63.87),
        "tent": (52.79, 79.17, 86.74, 70.65, 45.33, 35.52, 71.76, 69.01, 63.87),
        "cotta": (52.32, 79.01, 86.69, 71.31, 45.33, 35.51, 71.76, 69.01, 63.87),
        "sar": (52.30, 79.01, 86.70, 71.41, 45.33, 35.51, 71.73, 69.00, 63.87),
        "vptta": (51.90, 79.56, 86.52, 71.62, 45.69, 35.71, 72.14, 68.99, 64.02),
        "edcp": (58.19, 83.54, 88.45, 74.51, 46.68, 35.93, 72.14, 70.08, 66.19),
    },
    "table4": {
        "source": (63.68, 1.0, 0),
        "edcp alignment decomposed gate": (61.88, 2.1, 588),
        "edcp decomposed gate": (64.04, 2.4, 588),
        "edcp gate": (68.16, 2.6, 186),
        "edcp": (69.03, 1.6, 186),
    },
    "table5": {
        "source": (1.0, 0, 1, 0, 2496),
        "tent": (1.7, 21184, 2, 1, 3195),
        "cotta": (2.0, 21184, 3, 1, 3625),
        "sar": (2.3, 21184, 3, 2, 3259),
        "vptta": (2.4, 75, 2, 1, 3635),
        "edcp": (1.5, 186, 2, 0.03, 2901),
    },
}
SWITCHES = ("alignment", "decomposed", "gate")
NOTE = "Lines marked (published) are the paper's, on its authors' networks and GPU, and are not ranked."


def same_protocol(study: Study, view: str) -> bool:
    benchmark, experiment = study.benchmark, study.experiment
    return (
        benchmark.as_published
        and not benchmark.synthetic
        and set(study.sources) == set(benchmark.domains) == set(DOMAINS.get(view, ()))
        and set(experiment.orders) <= {"paper", "own"}
        and (experiment.recipes[0], experiment.rounds, experiment.split) == ("plain", 1, "report")
    )


def published_name(row: Row) -> str | None:
    """A row with any setting of its own, other than EDCP's switches, is not in the paper."""
    if row.sweep or not set(row.options) <= set(SWITCHES):
        return None
    return " ".join([row.method, *(part for part in SWITCHES if row.options.get(part) is False)])


def heading(benchmark: Benchmark, column: str) -> str:
    """As our table prints it, with the user's labels for a source and a region."""
    source, _, region = column.partition(" ")
    return f"{benchmark.label(source)} {benchmark.label(region)}" if source in benchmark.domains else column


def add_published(table: Table, study: Study, view: str) -> None:
    """Put the paper's line under each of ours that it has."""
    if not same_protocol(study, view):
        return
    lines, headings = [], [heading(study.benchmark, column) for column in COLUMNS[view]]
    for row, line in zip(study.rows, table.lines, strict=True):
        lines.append(line)
        if figures := FIGURES[view].get(published_name(study.benchmark.rows[row]) or ""):
            known = dict(zip(headings, figures, strict=True))
            values = [known.get(column.heading, math.nan) for column in table.columns[1:]]
            lines.append(Line([f"{study.benchmark.row_label(row)} (published)", *values], ranked=False))
    table.lines = lines
    table.notes.append(NOTE)
