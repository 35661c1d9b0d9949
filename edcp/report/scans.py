"""Figure 4 and the report that holds it: the only outputs that show scans."""

import math
import textwrap
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from edcp.errors import InputError
from edcp.evaluation.examples import Example, examples
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.metrics import score
from edcp.evaluation.settings import Inputs
from edcp.files import write_text
from edcp.report.files import pools
from edcp.report.notes import data_notes
from edcp.report.page import with_scans
from edcp.report.picture import COLUMN_WIDTH, PAGE_WIDTH, Drawing, house_style, picture
from edcp.report.saving import save

COLOURS = ("#A8FAFF", "#FFE600", "#FFB8F0", "#9DFFA5", "#FFC299", "#D9D1FF")
DASHES = ("solid", "dashed", "dotted", "dashdot")
# A dark edge keeps a light outline in sight on any scan, in grey too.
EDGE: list[patheffects.AbstractPathEffect] = [patheffects.withStroke(linewidth=1.7, foreground="black")]
CASES_ON_A_PAGE, MOST_DOMAINS = 6, 4
# What fits along a panel, and in inches: a line of text, a line of the legend, and a letter and a sample line in it.
PANEL_CHARACTERS = 16
LINE, LEGEND_LINE, LETTER, HANDLE = 0.125, 0.17, 0.06, 0.5


class Block(NamedTuple):
    """One task's part of the figure. Each row has the same cases."""

    benchmark: Benchmark
    source: str
    examples: dict[str, list[Example]]

    @property
    def cases(self) -> list[Example]:
        return next(iter(self.examples.values()))

    @property
    def titles(self) -> list[str]:
        return [wrapped(title) for title in ["Truth", *map(self.benchmark.row_label, self.examples)]]

    @property
    def shifts(self) -> list[str]:
        label = self.benchmark.label
        return [wrapped(f"{label(self.source)} → {label(case.domain)}") for case in self.cases]

    @property
    def legend(self) -> list[str]:
        benchmark, label = self.benchmark, self.benchmark.label
        task = label(benchmark.task_name) + " (synthetic)" * benchmark.synthetic + ":"
        return [task, *map(label, benchmark.task.regions)]

    def legend_columns(self, width: float) -> int:
        return max(int(width / (HANDLE + LETTER * max(map(len, self.legend)))), 1)

    def height(self, width: float, columns: int) -> float:
        """In inches, with room for all its text, which would otherwise shrink the panels."""
        legend = LEGEND_LINE * math.ceil(len(self.legend) / self.legend_columns(width))
        side = (width - LINE * most_lines(self.shifts)) / columns
        return 0.1 + legend + LINE * most_lines(self.titles) + len(self.cases) * side


def wrapped(text: str) -> str:
    return textwrap.fill(text, PANEL_CHARACTERS, break_on_hyphens=False)


def most_lines(texts: list[str]) -> int:
    return max(text.count("\n") for text in texts) + 1


def write_scan_report(
    benchmarks: list[Benchmark],
    inputs: dict[str, Inputs],
    sweeps: dict[str, dict[str, Path]],
    report: Path,
    folder: Path,
) -> None:
    """Write Figure 4's files, and report.html as a copy of the scan-free `report` with that figure in it."""
    asking = [(first, example) for first, *_ in pools(benchmarks).values() if (example := first.example())]
    if not asking:
        raise InputError("no experiment shows figure4")
    blocks, count = [], min(max(CASES_ON_A_PAGE // len(asking), 1), MOST_DOMAINS)
    for benchmark, (rows, stream) in asking:
        swept, files = sweeps.get(benchmark.name, {}), inputs[benchmark.name]
        found = {row: examples(benchmark.rows[row], stream, files, swept.get(row), count) for row in rows}
        blocks.append(Block(benchmark, stream.source, found))
    notes = [
        *dict.fromkeys(note for block in blocks for note in data_notes(block.benchmark)),
        "Each line is the middle case of its domain, in the plane that shows most of its labels.",
        "A number is the Dice (%) in that plane, as a mean over the regions.",
    ]
    with house_style():
        made = picture(Drawing("Example segmentations", draw(blocks), notes))
    save(made, folder, "figure4")
    write_text(folder / "report.html", with_scans(report.read_text(encoding="utf-8"), made))


def draw(blocks: list[Block]) -> Figure:
    columns = 1 + max(len(block.examples) for block in blocks)
    width = COLUMN_WIDTH if columns <= 3 else PAGE_WIDTH
    heights = [block.height(width, columns) for block in blocks]
    figure = Figure(figsize=(width, sum(heights)))
    figure.set_layout_engine("constrained", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    parts = figure.subfigures(len(blocks), height_ratios=heights, squeeze=False)[:, 0]
    for part, block in zip(parts, blocks, strict=True):
        draw_block(part, block, width, columns)
    return figure


def draw_block(part: SubFigure, block: Block, width: float, columns: int) -> None:
    benchmark = block.benchmark
    panels = part.subplots(len(block.cases), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    origin: Literal["upper", "lower"] = "upper" if benchmark.task.preprocessing.layout == "picture" else "lower"
    for line, shift, predictions in zip(panels, block.shifts, zip(*block.examples.values(), strict=True), strict=True):
        case = predictions[0]
        draw_outlines(line[0], case.image, case.truth, origin)
        line[0].set_ylabel(shift, fontsize="small")
        for axes, example in zip(line[1:], predictions, strict=False):
            draw_outlines(axes, example.image, example.predicted, origin)
            dice = np.mean([score(*masks).dice for masks in zip(example.predicted, example.truth, strict=True)])
            box = {"color": "black", "pad": 1}
            axes.text(
                0.97, 0.03, f"{100 * dice:.0f}", transform=axes.transAxes, ha="right", va="bottom", c="w", bbox=box
            )
    for axes, title in zip(panels[0], block.titles, strict=False):
        axes.set_title(title, pad=2)
    for axes in panels.flat:
        # The layout leaves too little room for the title of a panel that floats in the middle of its cell.
        axes.set(frame_on=False, anchor="N")
    handles = [Line2D([], [], lw=1.2, **outline(index)) for index in range(len(benchmark.task.regions))]
    dark: dict[str, Any] = {"frameon": True, "facecolor": "0.2", "framealpha": 1, "labelcolor": "white"}
    blank, across = Line2D([], [], lw=0), block.legend_columns(width)
    part.legend([blank, *handles], block.legend, loc="outside upper center", ncols=across, borderaxespad=0.1, **dark)


def draw_outlines(axes: Axes, image: np.ndarray, masks: np.ndarray, origin: Literal["upper", "lower"]) -> None:
    pixels = np.moveaxis(image, 0, -1) if len(image) == 3 else image[0]
    axes.imshow((pixels - pixels.min()) / (np.ptp(pixels) or 1), cmap="gray", origin=origin)
    for index, mask in enumerate(masks):
        if mask.any() and not mask.all():
            style = outline(index)
            lines = axes.contour(mask, levels=[0.5], colors=style["color"], linestyles=style["ls"], linewidths=0.9)
            lines.set_path_effects(EDGE)


def outline(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "ls": DASHES[index % len(DASHES)]}
