"""Every problem of a manifest: in its rows, its files, and between its cases."""

from pathlib import Path

from edcp.datasets.inspection import Findings, inspect
from edcp.datasets.manifests.duplicates import duplicate_problems
from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.manifest import parse_manifest
from edcp.datasets.manifests.recognise import recognise_encoding, recognise_task
from edcp.datasets.readers.entry import Entry
from edcp.errors import InputError
from edcp.tasks import Task


def find_problems(
    manifest: Path, task: Task | None, encoding: str | None = None, workers: int | None = None
) -> list[str]:
    return check_manifest(manifest, task, encoding=encoding, workers=workers).problems


def check_manifest(
    manifest: Path,
    task: Task | None,
    folder: Path | None = None,
    encoding: str | None = None,
    domain: str | None = None,
    workers: int | None = None,
) -> Findings:
    """Check the manifest's rows and the cases of `domain`, or of all. Converted masks go to `folder`, if given.

    With no task, the masks are held to the built-in one that most of them fit, if any.
    """
    if encoding:
        parse_encoding(encoding)
    cases, problems = parse_manifest(manifest, task.preprocessing.channel_names if task else None)
    domains = dict.fromkeys(case.domain for case in cases)
    if cases and domain is not None and domain not in domains:
        raise InputError(f"{manifest}: has no domain {domain!r}, only {', '.join(domains)}")
    cases = [case for case in cases if domain in (None, case.domain)]
    masks = [case.whole_mask for case in cases]
    task = task or recognise_task(masks, encoding)
    encoding = recognise_encoding(masks, task, encoding) if task else encoding
    findings = inspect([Entry(case, encoding) for case in cases], task, folder, workers)
    findings.problems = problems + findings.problems + duplicate_problems(cases, findings.pixels)
    return findings
