"""Download, unpack or generate one data set."""

from pathlib import Path

from edcp.datasets.gather import gather
from edcp.datasets.sources.source import Source


def run(out: Path, source: Source, workers: int) -> None:
    gather(source, out.parent, workers)
