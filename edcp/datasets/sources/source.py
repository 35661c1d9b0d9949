"""Where a data set comes from, and how it is laid out."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.sources.catalogue import RELEASES, Download
from edcp.settings import Settings

Layout = Literal["manifest", "vptta", "riga", "drishti", "refuge", "rim-one", "origa", "brats", "mmwhs"]


class Phantoms(Settings):
    """`count` generated patients in each domain; `size` is (height, width) or (x, y, z)."""

    count: int = Field(default=12, ge=1, le=2000)
    size: tuple[Annotated[int, Field(ge=8, le=2048)], ...] | None = None
    seed: NonNegativeInt = 0


class Source(Settings):
    """One data set: `phantoms`, or else `path` (a folder, an archive or a manifest), or else a `download`.

    `download: true` takes the set's published address. `domains` keeps only those domains, and `exclude` leaves out
    the cases whose names match one of its wildcard patterns. `encoding` replaces the layout's own mask encoding.
    `rater` picks one of RIGA+'s six; a Drishti-GS pixel counts where at least `experts` of the four marked it.
    """

    layout: Layout = "manifest"
    path: Path | None = None
    download: bool | Download = False
    phantoms: Phantoms | None = None
    domains: tuple[str, ...] | None = Field(default=None, min_length=1)
    exclude: tuple[str, ...] = ()
    encoding: str | None = None
    rater: int = Field(default=1, ge=1, le=6)
    experts: int = Field(default=3, ge=1, le=4)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is not None:
            parse_encoding(encoding)
        return encoding

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        release = RELEASES[self.layout]
        if self.layout == "manifest" and (self.path is None or self.download):
            raise ValueError("a manifest needs `path`, its CSV file, and cannot be downloaded")
        if self.phantoms and (self.path or self.download):
            raise ValueError("give either `phantoms`, or `path` and `download`")
        if self.phantoms and self.phantoms.size and len(self.phantoms.size) != len(release.phantom_size):
            raise ValueError(f"phantoms of {release.title} need a size of {len(release.phantom_size)} numbers")
        if self.download is True and release.download is None:
            raise ValueError(f"{release.title} cannot be downloaded, so it needs `path`. {release.access}")
        if self.encoding and self.layout in ("drishti", "rim-one"):
            raise ValueError(f"{release.title} keeps disc and cup in separate files, so it takes no `encoding`")
        if release.domains and (unknown := sorted(set(self.domains or ()) - set(release.domains))):
            raise ValueError(f"{release.title} has the domains {', '.join(release.domains)}, not {', '.join(unknown)}")
        return self

    @property
    def local(self) -> Path | None:
        """The user's own copy, if there is one. An empty folder is only a place kept for it."""
        path = self.path.expanduser() if self.path else None
        return path if path and (path.is_file() or (path.is_dir() and any(path.iterdir()))) else None

    @property
    def address(self) -> Download | None:
        return RELEASES[self.layout].download if self.download is True else self.download or None
