"""What figures of rows share, and the figure of Dice over rounds."""

from typing import Any

from matplotlib.figure import Figure

from edcp.report import notes
from edcp.report.picture import COLUMN_WIDTH, Drawing
from edcp.report.study import Study

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#8C6D31", "#7A5195")
MARKERS = ("s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h")
DASHES = ("-", "--", "-.")
LEAST_DICE = 1
LEGEND_CHARACTERS = 60


def line_styles(study: Study) -> dict[str, dict[str, Any]]:
    """Markers and dashes tell rows apart in grey. No adaptation is dotted, and the row under study is bold."""
    styles: dict[str, dict[str, Any]] = {
        row: {"color": COLOURS[index % len(COLOURS)], "ls": DASHES[index % len(DASHES)], "lw": 0.9}
        | {"marker": MARKERS[index % len(MARKERS)], "ms": 3.8, "mfc": "white", "mew": 0.8}
        for index, row in enumerate(row for row in study.rows if row != study.baseline)
    }
    styles[study.experiment.reference or study.rows[-1]] = {"color": "#A50F15", "lw": 1.7, "marker": "o", "ms": 4}
    if study.baseline:
        styles[study.baseline] = {"color": "black", "ls": ":", "lw": 1.3, "zorder": 3}
    return styles


def drawn_rows(study: Study) -> tuple[list[str], list[str]]:
    """The rows to draw, and a note on those that segment nothing and would squash the axes."""
    dice, benchmark = study.means("dice")["dice"], study.benchmark
    empty = [row for row in study.rows if benchmark.rows[row].method == "background" or dice[row] < LEAST_DICE]
    if not (rows := [row for row in study.rows if row not in empty]):
        return study.rows, []
    names = notes.listed(f"{benchmark.row_label(row)} (Dice {dice[row]:.1f})" for row in empty)
    return rows, [f"Not drawn: {names}."] * bool(empty)


def rounds(study: Study) -> Drawing:
    dice, styles, (rows, remarks) = study.dice_by_round(), line_styles(study), drawn_rows(study)
    names = [study.benchmark.row_label(row) for row in rows]
    columns = min(3, max(1, LEGEND_CHARACTERS // (max(map(len, names)) + 7)))
    figure = Figure(figsize=(COLUMN_WIDTH, 2.1 + 0.16 * -(-len(rows) // columns)))
    axes = figure.subplots()
    handles = [axes.plot(dice.loc[row], **styles[row])[0] for row in rows]
    axes.set(xlabel="Round", ylabel="Dice (%)")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    figure.legend(handles, names, loc="outside lower center", ncols=columns, handlelength=2.8, columnspacing=1)
    note = "The stream is repeated, and the adapter is never reset. A point is the mean over all networks and runs."
    return Drawing("Dice over rounds", figure, [note, *remarks])
