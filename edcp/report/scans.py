"""Figure 4 and the report that holds it: the only outputs that show scans."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from edcp.errors import InputError
from edcp.evaluation.examples import Example, examples
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Inputs
from edcp.files import write_text
from edcp.report.files import pools
from edcp.report.notes import data_notes
from edcp.report.page import with_scans
from edcp.report.picture import house_style, picture

COLOURS = ("#00E5FF", "#FFD600", "#FF4FD8", "#5DFF6B", "#FF7A33", "#9E8CFF")


class Strip(NamedTuple):
    """One task's line of the figure."""

    benchmark: Benchmark
    row: str
    source: str
    examples: list[Example]


def write_scan_report(
    benchmarks: list[Benchmark],
    inputs: dict[str, Inputs],
    sweeps: dict[str, dict[str, Path]],
    report: Path,
    folder: Path,
) -> None:
    """Write figure4.png, and report.html as a copy of the scan-free `report` with that figure in it."""
    strips = []
    for benchmark, *_ in pools(benchmarks).values():
        if example := benchmark.example():
            (*_, row), stream = example
            sweep = sweeps.get(benchmark.name, {}).get(row)
            found = examples(benchmark.rows[row], stream, inputs[benchmark.name], sweep)
            strips.append(Strip(benchmark, row, stream.source, found))
    if not strips:
        raise InputError("no experiment shows figure4")
    notes = list(dict.fromkeys(note for strip in strips for note in data_notes(strip.benchmark)))
    notes.append("Each case is the middle one of its domain, in the plane that shows most of its labels.")
    with house_style():
        made = picture(draw(strips), "Figure 4. Example segmentations", notes)
    made.save(folder / "figure4.png")
    write_text(folder / "report.html", with_scans(report.read_text(encoding="utf-8"), made))


def draw(strips: list[Strip]) -> Figure:
    columns = 2 * max(len(strip.examples) for strip in strips)
    figure = Figure(figsize=(1.5 * max(columns, 4) + 1, 2.1 * len(strips) + 0.9), layout="constrained")
    for part, strip in zip(figure.subfigures(len(strips), squeeze=False)[:, 0], strips, strict=True):
        draw_strip(part, strip, columns)
    return figure


def draw_strip(part: SubFigure, strip: Strip, columns: int) -> None:
    task = strip.benchmark.task
    panels = part.subplots(1, columns)
    origin: Literal["upper", "lower"] = "upper" if task.preprocessing.layout == "picture" else "lower"
    for index, example in enumerate(strip.examples):
        pair = [("truth", example.truth), (strip.row, example.predicted)]
        for axes, (label, masks) in zip(panels[2 * index : 2 * index + 2], pair, strict=True):
            draw_outlines(axes, example.image, masks, origin)
            axes.set_title(f"{example.domain}\n{label}", fontsize=8)
    for axes in panels:
        axes.set_axis_off()
    handles = [Line2D([], [], color=colour(index), lw=3, label=region) for index, region in enumerate(task.regions)]
    part.legend(handles=handles, loc="outside right center", frameon=False)
    remark = " (synthetic)" * strip.benchmark.synthetic
    part.suptitle(f"{strip.benchmark.name}{remark}, source {strip.source}", x=0.005, ha="left", fontsize=10)


def draw_outlines(axes: Axes, image: np.ndarray, masks: np.ndarray, origin: Literal["upper", "lower"]) -> None:
    pixels = np.moveaxis(image, 0, -1) if len(image) == 3 else image[0]
    axes.imshow((pixels - pixels.min()) / (np.ptp(pixels) or 1), cmap="gray", origin=origin)
    for index, mask in enumerate(masks):
        if mask.any() and not mask.all():
            axes.contour(mask, levels=[0.5], colors=colour(index), linewidths=1)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
