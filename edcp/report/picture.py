"""A figure as the bytes of its files. Its title and notes are left to the caption."""

import io
from contextlib import AbstractContextManager
from typing import NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

# In inches: one column of a two-column page, and both.
COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0
STYLE = {
    "font.size": 7.5,
    "axes.titlesize": "medium",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts, which are the default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "edcp",
}


class Drawing(NamedTuple):
    title: str
    figure: Figure
    notes: list[str]


class Picture(NamedTuple):
    """`files` are by suffix, and `width` is in inches."""

    title: str
    caption: str
    width: float
    files: dict[str, bytes]


def house_style() -> AbstractContextManager[None]:
    """Users' names are never read as mathematics, and their matplotlibrc never changes the bytes."""
    return style.context(["default", STYLE])


def picture(drawing: Drawing) -> Picture:
    """Each file has the caption in its metadata, and no date, so that the same records give the same bytes."""
    title, figure, notes = drawing
    caption = " ".join([f"{title}.", *notes])
    metadata: dict[str, dict[str, str | None]] = {
        "png": {"Description": caption, "Software": None},
        "pdf": {"Subject": caption, "CreationDate": None},
        "svg": {"Description": caption, "Date": None},
    }
    files = {}
    for kind in metadata:
        figure.savefig(file := io.BytesIO(), format=kind, dpi=300, metadata=metadata[kind])
        files[f".{kind}"] = file.getvalue()
        # The first file has placed everything, which is the slow part.
        figure.set_layout_engine("none")
    return Picture(title, caption, float(figure.get_figwidth()), files)
