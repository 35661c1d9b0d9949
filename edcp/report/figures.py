"""Figures of Dice over rounds and along a stream."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edcp.report.study import Study

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#8C6D31", "#7A5195")
DASHES = ("-", "--", "-.")
MOST_POINTS = 400
MOST_NAMED_STRETCHES = 25


class Drawing(NamedTuple):
    title: str
    figure: Figure
    notes: list[str]


def line_styles(study: Study) -> dict[str, dict[str, Any]]:
    """No adaptation is dotted black, and the last row, which is the one under study, stands out."""
    styles: dict[str, dict[str, Any]] = {
        row: {"color": COLOURS[index % len(COLOURS)], "ls": DASHES[index // len(COLOURS) % len(DASHES)], "lw": 1.1}
        for index, row in enumerate(row for row in study.rows if row != study.baseline)
    }
    styles[study.rows[-1]] = {"color": "#D62728", "lw": 2}
    if study.baseline:
        styles[study.baseline] = {"color": "black", "ls": ":", "lw": 1.6, "zorder": 3}
    return styles


def rounds(study: Study) -> Drawing:
    dice = study.dice_by_round()
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes, styles = figure.subplots(), line_styles(study)
    for row in study.rows:
        axes.plot(dice.loc[row], label=row, marker="o", markersize=4, **styles[row])
    axes.set(xlabel="Round", ylabel="Dice (%), mean over sources", xticks=range(1, study.experiment.rounds + 1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return Drawing("Dice over rounds", figure, ["The stream is repeated, and the adapter is never reset."])


def binned(values: pd.Series) -> pd.Series:
    """At most `MOST_POINTS` means of neighbouring cases, indexed by their place in the stream, counted from 1."""
    places = np.arange(len(values))
    bins = places * min(MOST_POINTS, len(values)) // len(values)
    counts = np.bincount(bins)
    return pd.Series(np.bincount(bins, values) / counts, index=np.bincount(bins, places + 1) / counts)


def timeline(study: Study) -> Drawing:
    streams, styles = study.first_stream(), line_styles(study)
    last = streams[study.rows[-1]]
    window = max(1, len(last) // 15)
    starts = stretch_starts(last["domain"].to_numpy())
    stretches = np.searchsorted(starts, np.arange(len(last)), side="right")
    heights = [3.2, 0.2 + 0.2 * len(streams), 1.2]
    figure = Figure(figsize=(9.5, sum(heights) + 1.5), layout="constrained")
    panels = dice, updates, shift = figure.subplots(3, sharex=True, height_ratios=heights)
    for row, cases in streams.items():
        smoothed = cases["dice"].groupby(stretches).rolling(window, min_periods=1, center=True).mean()
        dice.plot(binned(smoothed), label=row, **styles[row])
    dice.set_ylabel("Dice (%)" if window == 1 else f"Dice (%), mean of {window} cases")
    dice.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    draw_updates(updates, streams)
    shift.plot(binned(last["shift"]), color="0.2", lw=1)
    shift.set(xlabel="Case", ylabel="Shift score", xlim=(0.5, len(last) + 0.5))
    shift.xaxis.get_major_locator().set_params(integer=True)
    mark_domains(list(panels), starts, last["domain"].to_numpy())
    notes = [
        "Blue: the row trained on the case. Orange triangle: it marked a new domain.",
        f"The shift score is that of {study.rows[-1]}.",
    ]
    return Drawing(f"Along the stream of the source {last['source'].iloc[0]}", figure, notes)


def draw_updates(axes: Axes, streams: dict[str, pd.DataFrame]) -> None:
    for height, cases in enumerate(streams.values()):
        extent = (0.5, len(cases) + 0.5, height + 0.35, height - 0.35)
        # Rounded up, so that one update among hundreds of cases still shows.
        trained = np.ceil(binned(cases["trained"]).to_numpy())[None]
        axes.imshow(trained, cmap="Blues", vmin=0, vmax=2.2, extent=extent, aspect="auto", interpolation="nearest")
        marks = np.flatnonzero(cases["new_domain"]) + 1
        axes.plot(marks, np.full(len(marks), height), "v", color="#E66100", markersize=6, zorder=3)
    axes.set_yticks(range(len(streams)), list(streams))
    axes.set(ylim=(len(streams) - 0.4, -0.6), ylabel="Updates")


def stretch_starts(domains: np.ndarray) -> np.ndarray:
    """Where each stretch of one domain begins. A stream with too many to name counts as one."""
    starts = np.flatnonzero(np.append(True, domains[1:] != domains[:-1]))
    return starts if len(starts) <= MOST_NAMED_STRETCHES else starts[:1]


def mark_domains(panels: list[Axes], starts: np.ndarray, domains: np.ndarray) -> None:
    edges = np.append(starts, len(domains))
    labels = [part[0] if len(set(part)) == 1 else "mixed" for part in np.split(domains, starts[1:])]
    for axes in panels:
        for edge in edges[1:-1]:
            axes.axvline(edge + 0.5, color="0.6", lw=0.8)
    names = panels[0].secondary_xaxis("top")
    names.set_xticks((edges[:-1] + edges[1:] + 1) / 2, labels, rotation=0 if len(labels) < 7 else 60)
    names.tick_params(length=0)
