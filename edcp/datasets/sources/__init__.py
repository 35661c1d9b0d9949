"""Where a data set comes from: downloading and unpacking it."""

from edcp.datasets.sources.source import Phantoms, Source

__all__ = ["Phantoms", "Source"]
