"""A figure as PNG bytes that carry its title and notes."""

import io
import textwrap
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from edcp.files import written_whole

CHARACTERS_PER_INCH = 15


class Picture(NamedTuple):
    title: str
    png: bytes
    notes: list[str]

    def save(self, path: Path) -> None:
        with written_whole(path) as partial:
            partial.write_bytes(self.png)


def house_style() -> AbstractContextManager[None]:
    """Users' names are never read as mathematics, and their matplotlibrc never changes the bytes."""
    spines = {"axes.spines.top": False, "axes.spines.right": False}
    return style.context(["default", {"text.parse_math": False, "font.size": 9, **spines}])


def picture(figure: Figure, title: str, notes: list[str]) -> Picture:
    width = int(figure.get_figwidth() * CHARACTERS_PER_INCH)
    figure.suptitle(title, fontweight="bold")
    figure.supxlabel(textwrap.fill(" ".join(notes), width), fontsize=8, color="0.25")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None, "Description": " ".join(notes)})
    return Picture(title, png.getvalue(), notes)
