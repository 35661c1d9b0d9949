"""`edcp check`: every problem of a manifest, before any training."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

EncodingOption = Annotated[
    str | None,
    typer.Option(
        help="What the masks' values mean, if they are not the task's labels: value=label pairs such as 0=0,255=1 or "
        "black=0,#ff0000=1; or vptta (255 background, 128 rim, 0 cup), riga (0, 255, 128) or rising (0, 128, 255), "
        "which are recognised."
    ),
]


def check(
    manifest: Annotated[
        Path, typer.Argument(help="A CSV file with the columns image and mask, and maybe domain and patient.")
    ],
    task: Annotated[
        str | None, typer.Option(help="fundus, brats, heart or a task's YAML file.  [default: the one that fits]")
    ] = None,
    encoding: EncodingOption = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Files to decode at once.  [default: all cores]")] = None,
) -> None:
    """List every problem of a manifest and its files."""
    from edcp.datasets.check import check_manifest
    from edcp.tasks import load_task

    findings = check_manifest(manifest, load_task(task) if task else None, encoding=encoding, workers=workers)
    cases = findings.cases.values()
    for problem in findings.problems:
        print(problem)
    domains = ", ".join(f"{domain} {count}" for domain, count in Counter(case.domain for case in cases).items())
    patients = len({case.patient for case in cases})
    print(f"Cases: {len(cases)} ({domains}). Patients: {patients}. Problems: {len(findings.problems)}.")
    raise typer.Exit(1 if findings.problems else 0)
