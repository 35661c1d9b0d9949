"""What can be told of a source before any work, without decoding a scan."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from edcp.datasets.manifests.manifest import parse_manifest, refuse
from edcp.datasets.manifests.mask_columns import files_of
from edcp.datasets.sources.archives import is_archive, member_names
from edcp.datasets.sources.catalogue import RELEASES
from edcp.datasets.sources.source import Source
from edcp.errors import InputError
from edcp.files import files_under


def require_available(source: Source) -> None:
    """Refuse a missing set, saying where to get it and where to put it."""
    _domains(source)


def present_domains(sources: Sequence[Source]) -> list[str]:
    """The domains that the sources hold: published ones in the paper's order, then the user's own."""
    present = list(dict.fromkeys(domain for source in sources for domain in _domains(source)))
    published = [domain for domain in _published_domains(sources) if domain in present]
    return published + [domain for domain in present if domain not in published]


def absent_domains(sources: Sequence[Source]) -> list[str]:
    """The domains of the published benchmark that no source holds."""
    present = present_domains(sources)
    return [domain for domain in _published_domains(sources) if domain not in present]


def original_files(source: Source, channel_names: tuple[str, ...] = ()) -> list[Path]:
    """The user's own files that the source stands on."""
    local = source.local
    if local is None:
        return []
    if source.layout != "manifest":
        return list(files_under(local)) if local.is_dir() else [local]
    cases, _ = parse_manifest(local, channel_names or None)
    paths = dict.fromkeys(path for case in cases for path in (*case.images, *files_of(case.whole_mask)))
    return [
        local,
        *(file for path in paths if path.exists() for file in (files_under(path) if path.is_dir() else [path])),
    ]


def local_archives(source: Source) -> list[Path]:
    """The archive that `path` names; or those in its folder, if the set does not lie there unpacked."""
    local = source.local
    if local is None or source.layout == "manifest":
        return []
    if local.is_file():
        return [local]
    files = list(files_under(local))
    is_unpacked = _domains_among((file.name for file in files), source.layout)
    return [] if is_unpacked else [file for file in files if is_archive(file)]


def _published_domains(sources: Sequence[Source]) -> list[str]:
    """A raw fundus release is one site of the benchmark that the VPTTA archive holds whole."""
    sites = RELEASES["vptta"].domains
    own = (RELEASES[source.layout].domains for source in sources)
    return list(
        dict.fromkeys(chain(*(sites if domains and domains.keys() <= sites.keys() else domains for domains in own)))
    )


def _domains(source: Source) -> list[str]:
    release, local = RELEASES[source.layout], source.local
    if local is None and not (source.phantoms or source.address):
        place = f"at {source.path}" if source.path else "anywhere, and name that place as this source's `path`"
        raise InputError(f"{release.title} is missing. {release.access}\nPut it {place}.")
    if local is None:
        found = list(release.domains)
    elif source.layout == "manifest":
        cases, problems = parse_manifest(local)
        refuse(local, [] if cases else problems)
        found = list(dict.fromkeys(case.domain for case in cases))
    elif archives := local_archives(source):
        found = _packed_domains(tuple((archive, archive.stat().st_ctime_ns) for archive in archives), source.layout)
    else:
        found = _domains_among((file.name for file in original_files(source)), source.layout)
    if not found:
        raise InputError(f"{local}: holds no file of {release.title} in its published layout. {release.access}")
    if missing := [domain for domain in source.domains or () if domain not in found]:
        raise InputError(f"{local}: has no domain {', '.join(missing)}, only {', '.join(found)}")
    return [domain for domain in found if domain in (source.domains or found)]


@cache
def _packed_domains(archives: tuple[tuple[Path, int], ...], layout: str) -> list[str]:
    """Kept until an archive changes, since seeing into inner ones means reading through the outer."""
    return _domains_among(member_names(archive for archive, _ in archives), layout)


def _domains_among(names: Iterable[str], layout: str) -> list[str]:
    domains = RELEASES[layout].domains
    waiting = {domain: re.compile(pattern, re.IGNORECASE) for domain, pattern in domains.items()}
    for name in names:
        waiting = {domain: pattern for domain, pattern in waiting.items() if not pattern.fullmatch(name)}
        if not waiting:
            break
    return [domain for domain in domains if domain not in waiting]
