"""Writes a table or a figure in each of its formats."""

from pathlib import Path

from edcp.files import write_text, written_whole
from edcp.report.latex import figure_float, table_float
from edcp.report.markdown import as_markdown
from edcp.report.picture import Picture
from edcp.report.spreadsheet import as_csv
from edcp.report.table import Table


def save(content: Table | Picture, folder: Path, stem: str) -> None:
    """The files are `stem` with each suffix. LaTeX's label is the last two parts of it, as in `tab:fundus:table1`."""
    label = ":".join(stem.split("/")[-2:])
    if isinstance(content, Table):
        texts = {".csv": as_csv(content), ".md": as_markdown(content), ".tex": table_float(content, label)}
    else:
        texts = {".tex": figure_float(content, label, f"{stem}.pdf")}
        for suffix, data in content.files.items():
            with written_whole(folder / f"{stem}{suffix}") as partial:
                partial.write_bytes(data)
    for suffix, text in texts.items():
        write_text(folder / f"{stem}{suffix}", text)
