"""One call of `edcp manifest`."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edcp.collecting.folders import Hints, rows_of_folders
from edcp.collecting.nnunet import DESCRIPTION, RawDataset
from edcp.collecting.rows import Row, with_patients, write_rows
from edcp.datasets.manifests.manifest import ONE_SITE
from edcp.datasets.manifests.row_problems import domain_problem
from edcp.errors import InputError
from edcp.segmenting.left_out import LeftOut
from edcp.tasks import Task
from edcp.yaml_file import write_yaml


def make_manifest(
    folders: Sequence[Path],
    out: Path,
    hints: Hints,
    task: Task | None = None,
    domain: str | None = None,
    patient: str | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Returns the problems of the files that it leaves out. No scan is decoded."""
    if missing := next((path for path in (*folders, hints.folder) if path and not path.is_dir()), None):
        raise InputError(f"{missing}: no such folder")
    if problem := domain and domain_problem(domain):
        raise InputError(problem)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: a manifest's name ends in .csv")
    raw = RawDataset(folders[0]) if not folders[1:] and hints == Hints() and RawDataset.is_in(folders[0]) else None
    task_file = out.with_suffix(".task.yaml") if raw and not task else None
    for path in filter(None, [out, task_file]):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; choose another name, or pass --overwrite")
    left_out = LeftOut()
    if not (rows := raw.rows(left_out) if raw else rows_of_folders(folders, hints, task, left_out)):
        raise InputError("no scan is left to list")
    rows = [replace(row, domain="-".join(filter(None, [domain, row.domain]))) for row in rows]
    if any(row.domain for row in rows):
        rows = [replace(row, domain=row.domain or ONE_SITE) for row in rows]
    names = task.preprocessing.channel_names if task else raw.channels if raw else ()
    described = raw and task_file and raw.task(rows)
    write_rows(with_patients(rows, patient, out), names, out)
    for line in left_out.overview():
        print(line, file=sys.stderr)
    _describe(rows, out)
    if task_file and described:
        write_yaml(described, task_file)
        print(f"Wrote {task_file}, a task with the regions and channels of {DESCRIPTION}.")
    return left_out.problems


def _describe(rows: list[Row], out: Path) -> None:
    domains = ", ".join(f"{name} {count}" for name, count in Counter(row.domain for row in rows).items() if name)
    print(f"Wrote {out}. Cases: {len(rows)}{f' ({domains})' if domains else ''}. The first is:")
    for column, file in [*(("image", file) for file in rows[0].images), *rows[0].masks.items()]:
        print(f"  {column}: {file}")
