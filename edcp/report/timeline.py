"""A figure of each row along one stream. Rows get a strip each, since a dozen lines in one cannot be told apart."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edcp.report.figures import drawn_rows
from edcp.report.picture import COLUMN_WIDTH, Drawing
from edcp.report.study import Study

MOST_POINTS = 400
MOST_NAMED_STRETCHES = 25
# About this many characters fit across the strips.
CHARACTERS = 45


def timeline(study: Study) -> Drawing:
    streams, (rows, remarks), benchmark = study.first_stream(), drawn_rows(study), study.benchmark
    base = study.baseline or rows[0]
    others, last = [row for row in rows if row != base], streams[rows[-1]]
    window, domains = max(1, len(last) // 15), last["domain"].to_numpy()
    starts = stretch_starts(domains)
    stretches = np.searchsorted(starts, np.arange(len(last)), side="right")

    def smoothed(row: str) -> pd.Series:
        return binned(streams[row]["dice"].groupby(stretches).rolling(window, min_periods=1, center=True).mean())

    heights = [1.5, *[1] * len(others), *[1] * last["shift"].notna().any().item()]
    figure = Figure(figsize=(COLUMN_WIDTH, 0.6 + 0.45 * sum(heights)))
    figure.set_layout_engine("constrained", h_pad=0.015, hspace=0)
    panels = list(figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
    titles = [f"{benchmark.row_label(base)}: Dice (%)", *map(benchmark.row_label, others), "Shift score"]
    panels[0].plot(unadapted := smoothed(base), color="black", lw=0.9)
    gains = [smoothed(row) - unadapted for row in others]
    reach = 1.1 * max([0.5, *(gain.abs().max() for gain in gains)])
    for axes, row, gain in zip(panels[1:], others, gains, strict=False):
        draw_gain(axes, gain, streams[row], reach)
    for axes in panels[1 + len(others) :]:
        axes.plot(binned(last["shift"]), color="black", lw=0.7)
    for axes, title in zip(panels, titles, strict=False):
        axes.set_title(title, loc="left", pad=1.5, y=1)
        axes.tick_params(labelsize="small", length=2)
        axes.tick_params("x", bottom=axes is panels[-1])
    panels[-1].set(xlabel="Case", xlim=(0.5, len(last) + 0.5))
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    parts = np.split(domains, starts[1:])
    mark_domains(panels, parts, [benchmark.label(part[0]) if len(set(part)) == 1 else "mixed" for part in parts])
    notes = [
        "Under the first panel, each row's gain in Dice over it.",
        *[f"Dice is a running mean of {window} cases."] * (window > 1),
        "A bar along a strip's foot shows the cases that the row trained on, and a triangle its mark of a new domain.",
        *[f"The shift score is that of {benchmark.row_label(rows[-1])}."] * (len(panels) > len(others) + 1),
        *["This is the first training seed."] * (len(study.training_seeds) > 1),
    ]
    return Drawing(f"Along the stream of the source {benchmark.label(last['source'].iloc[0])}", figure, notes + remarks)


def draw_gain(axes: Axes, gain: pd.Series, cases: pd.DataFrame, reach: float) -> None:
    axes.axhline(0, color="0.6", lw=0.4)
    axes.fill_between(gain.index, gain, color="#9ECAE1", lw=0)
    axes.plot(gain, color="#08306B", lw=0.7)
    # Rounded up, so that one update among hundreds of cases still shows.
    trained = np.ceil(binned(cases["trained"]).to_numpy())
    edges, foot = np.linspace(0.5, len(cases) + 0.5, len(trained) + 1), -1.25 * reach
    axes.stairs(foot + 0.18 * reach * trained, edges, baseline=foot, fill=True, color="0.35", lw=0)
    marks = np.flatnonzero(cases["new_domain"]) + 1
    axes.plot(marks, np.full(len(marks), reach), "v", color="#D94801", ms=3.5, mew=0, clip_on=False, in_layout=False)
    axes.set_ylim(foot, reach)
    axes.spines["bottom"].set_color("0.8")
    axes.locator_params("y", nbins=3, symmetric=True)


def binned(values: pd.Series) -> pd.Series:
    """At most `MOST_POINTS` means of neighbouring cases, indexed by their place in the stream, counted from 1."""
    places = np.arange(len(values))
    bins = places * min(MOST_POINTS, len(values)) // len(values)
    counts = np.bincount(bins)
    return pd.Series(np.bincount(bins, values) / counts, index=np.bincount(bins, places + 1) / counts)


def stretch_starts(domains: np.ndarray) -> np.ndarray:
    """Where each stretch of one domain begins. A stream with too many to name counts as one."""
    starts = np.flatnonzero(np.append(True, domains[1:] != domains[:-1]))
    return starts if len(starts) <= MOST_NAMED_STRETCHES else starts[:1]


def mark_domains(panels: list[Axes], stretches: list[np.ndarray], labels: list[str]) -> None:
    edges = np.cumsum([0, *map(len, stretches)]) + 0.5
    for axes in panels:
        axes.vlines(edges[1:-1], 0, 1, transform=axes.get_xaxis_transform(), color="0.6", lw=0.5, ls="--")
    crowded = max(map(len, labels)) * len(labels) > CHARACTERS
    names = panels[0].secondary_xaxis("top")
    names.set_xticks((edges[:-1] + edges[1:]) / 2, labels, rotation=90 * crowded, style="italic")
    names.tick_params(length=0, pad=11)
    names.spines["top"].set_visible(False)
