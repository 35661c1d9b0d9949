"""From sources to checked cases with canonical masks."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from edcp.datasets.check import check_manifest
from edcp.datasets.gather import root_of
from edcp.datasets.inspection import inspect
from edcp.datasets.listing import Listing
from edcp.datasets.manifests.duplicates import duplicate_problems, with_twins_joined
from edcp.datasets.manifests.manifest import Case, identified, parse_manifest, refuse, write_manifest
from edcp.datasets.manifests.recognise import recognise_encoding
from edcp.datasets.readers.brats import read_brats
from edcp.datasets.readers.entry import Entry
from edcp.datasets.readers.fundus import read_drishti, read_refuge, read_rim_one
from edcp.datasets.readers.mmwhs import read_mmwhs
from edcp.datasets.readers.origa import read_origa
from edcp.datasets.readers.site_lists import read_riga, read_vptta
from edcp.datasets.sources.availability import present_domains
from edcp.datasets.sources.catalogue import RELEASES
from edcp.datasets.sources.source import Source
from edcp.files import files_under
from edcp.tasks import Task

READERS = {
    "vptta": read_vptta,
    "riga": read_riga,
    "drishti": read_drishti,
    "refuge": read_refuge,
    "rim-one": read_rim_one,
    "origa": read_origa,
    "brats": read_brats,
    "mmwhs": read_mmwhs,
}


def checked_cases(
    manifest: Path,
    task: Task,
    folder: Path,
    encoding: str | None = None,
    domain: str | None = None,
    workers: int | None = None,
) -> list[Case]:
    """A manifest's cases, or those of one domain, with converted masks in `folder`. Refuses with every problem."""
    findings = check_manifest(manifest, task, folder, encoding, domain, workers)
    refuse(manifest, findings.problems)
    return list(findings.cases.values())


def build_manifest(
    sources: Sequence[tuple[Source, Path]], task: Task, out: Path, workers: int | None = None
) -> list[Case]:
    """Read, check and convert each source, given with the folder that it was gathered into, and write one manifest."""
    entries, problems, own = [], [], set()
    for source, folder in sources:
        found, faults = _entries(source, root_of(source, folder), task)
        entries += found
        problems += faults
        own |= {entry.case.image for entry in found if source.layout == "manifest"}
    entries = _identified(entries)
    findings = inspect(entries, task, out.parent / "converted", workers)
    problems += findings.problems
    problems += duplicate_problems((entry.case for entry in entries if entry.case.image in own), findings.pixels)
    refuse(", ".join(str(source.path or RELEASES[source.layout].title) for source, _ in sources), problems)
    cases = with_twins_joined(list(findings.cases.values()), findings.pixels)
    write_manifest(cases, out)
    return cases


def _entries(source: Source, root: Path, task: Task) -> tuple[list[Entry], list[str]]:
    domains = present_domains([source])
    if source.layout == "manifest":
        cases, problems = parse_manifest(root, task.preprocessing.channel_names)
        encoding = recognise_encoding(
            [case.whole_mask for case in cases if case.domain in domains], task, source.encoding
        )
        entries = [Entry(case, encoding) for case in cases]
    else:
        listing = Listing(list(files_under(root)), root)
        entries, problems = _identified(list(READERS[source.layout](listing, source))), []
    entries = [
        replace(entry, encoding=source.encoding or entry.encoding)
        for entry in entries
        if entry.case.domain in domains and not any(fnmatchcase(entry.case.name, name) for name in source.exclude)
    ]
    found = {entry.case.domain for entry in entries}
    return entries, problems + [f"{root}: no labelled case of domain {name}" for name in domains if name not in found]


def _identified(entries: list[Entry]) -> list[Entry]:
    cases = identified([entry.case for entry in entries])
    return [replace(entry, case=case) for entry, case in zip(entries, cases, strict=True)]
