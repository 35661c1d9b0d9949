"""What a task's data holds, found before any job runs."""

import sys
from pathlib import Path
from typing import Literal

from edcp.datasets.availability import absent_domains, original_files, present_domains, require_available
from edcp.datasets.sources import Source
from edcp.errors import InputError
from edcp.pipeline.originals import content_digest
from edcp.settings import Settings


class Survey(Settings):
    """`originals` has a digest for each source that is the user's own. `sources` includes those that are absent."""

    version: Literal[1] = 1
    sources: dict[str, Source]
    present: tuple[str, ...]
    originals: dict[str, str]
    domains: tuple[str, ...]
    absent: tuple[str, ...]


def survey(sources: dict[str, Source], earlier: Path, skip_absent: bool) -> Survey:
    """The `earlier` survey stands in for originals that stayed behind when the processed data was passed on."""
    if earlier.exists():
        known = Survey.model_validate_json(earlier.read_bytes())
        gone = [name for name in known.originals if known.sources == sources and not sources[name].local]
        if gone:
            notice(f"{sources[gone[0]].path} is not here, so the data in {earlier.parent} is taken as it is")
            return known
    present = tuple(name for name, source in sources.items() if _available(source, skip_absent))
    return Survey(
        sources=sources,
        present=present,
        originals={name: _digest(source.local, source) for name, source in sources.items() if source.local},
        domains=tuple(present_domains([sources[name] for name in present])) if present else (),
        absent=tuple(absent_domains([sources[name] for name in present])) if present else (),
    )


def notice(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _digest(place: Path, source: Source) -> str:
    return content_digest(original_files(source), place)


def _available(source: Source, skip_absent: bool) -> bool:
    try:
        require_available(source)
    except InputError as error:
        if source.local or not skip_absent:
            raise
        notice(str(error))
        return False
    return True
