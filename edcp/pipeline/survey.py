"""What a task's data holds, found before any job runs."""

import sys
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from edcp.datasets.manifests.manifest import parse_manifest
from edcp.datasets.sources.availability import absent_domains, original_files, present_domains, require_available
from edcp.datasets.sources.source import Phantoms, Source
from edcp.errors import InputError
from edcp.pipeline.originals import content_digest
from edcp.settings import Settings


class Survey(Settings):
    """`originals` has a digest for each source that is the user's own. `used` leaves out those skipped as absent.

    `obstacles` says what stands in the way of getting a used source. Its jobs are planned all the same.
    """

    version: Literal[1] = 1
    sources: dict[str, Source]
    used: tuple[str, ...]
    originals: dict[str, str]
    domains: tuple[str, ...]
    absent: tuple[str, ...]
    shares_patients: bool
    obstacles: dict[str, str] = Field(default_factory=dict, exclude=True)


def survey(sources: dict[str, Source], earlier: Path, skip_absent: bool, channel_names: tuple[str, ...] = ()) -> Survey:
    """The `earlier` survey stands in for originals that stayed behind when the processed data was passed on."""
    obstacles = {name: obstacle for name, source in sources.items() if (obstacle := _obstacle(source))}
    if earlier.exists() and any(source.path and not source.local for source in sources.values()):
        known = _read(earlier)
        if gone := [name for name in known.originals if known.sources == sources and not sources[name].local]:
            notice(f"{sources[gone[0]].path} is not here, so the data in {earlier.parent} is taken as it is")
            return known.model_copy(update={"obstacles": obstacles})
    used = {name: source for name, source in sources.items() if not (skip_absent and name in obstacles)}
    for name in sources.keys() - used.keys():
        notice(obstacles.pop(name))
    expected = [_as_if_complete(source) if name in obstacles else source for name, source in used.items()]
    return Survey(
        sources=sources,
        used=tuple(used),
        originals={
            name: content_digest(original_files(each, channel_names), each.local)
            for name, each in used.items()
            if each.local
        },
        domains=tuple(present_domains(expected)),
        absent=tuple(absent_domains(expected)),
        shares_patients=any(map(_shares_patients, expected)),
        obstacles=obstacles,
    )


def notice(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _read(path: Path) -> Survey:
    try:
        return Survey.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path}: not a survey of version 1; delete it to start anew") from error


def _obstacle(source: Source) -> str | None:
    """Files that are there but wrong are an error at once."""
    try:
        require_available(source)
    except InputError as error:
        if source.local:
            raise
        return str(error)
    return None


def _shares_patients(source: Source) -> bool:
    """Whether some patient is in more than one domain."""
    if source.layout != "manifest" or not source.local:
        return source.layout == "brats"
    visits = {(case.patient, case.domain) for case in parse_manifest(source.local)[0]}
    return len(visits) > len({patient for patient, _ in visits})


def _as_if_complete(source: Source) -> Source:
    """Phantoms have every domain of a published set. A missing manifest has no known domains, and is refused."""
    return source if source.layout == "manifest" else source.model_copy(update={"phantoms": Phantoms()})
