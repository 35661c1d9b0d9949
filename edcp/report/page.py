"""The report as one HTML page that needs no other file."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from edcp.report.files import Exhibit
from edcp.report.picture import Picture
from edcp.report.table import Table

PLACE_OF_SCANS = "<!-- scans -->"
TEMPLATES = Environment(
    loader=PackageLoader("edcp.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()


class Section(NamedTuple):
    """The opening, or one task. `hardware` lists the devices and precisions in its records."""

    name: str
    notes: list[str]
    hardware: list[str]
    exhibits: dict[Exhibit, Table | Picture]


def page(verdict: str, sections: list[Section], left_out: Sequence[str]) -> str:
    return TEMPLATES.get_template("report.html").render(verdict=verdict, sections=sections, left_out=left_out)


def with_scans(report: str, picture: Picture) -> str:
    return report.replace(
        PLACE_OF_SCANS, TEMPLATES.get_template("picture.html").render(exhibit=picture, stem="figure4")
    )
