"""Training one source straight from a user's manifest."""

import shutil
from pathlib import Path

from edcp.datasets.build import checked_cases
from edcp.datasets.manifests.store import write_store
from edcp.errors import InputError
from edcp.parallel import core_count
from edcp.tasks import Task
from edcp.training.loop import train
from edcp.training.settings import Training


def train_from_manifest(
    manifest: Path,
    task: Task,
    training: Training,
    out: Path,
    domain: str | None,
    encoding: str | None,
    device: str | None,
) -> int:
    """Train on every case of `domain`, and return how many there were."""
    # Beside the output, since a temporary folder may be too small for the scans, or readable by others.
    scratch = out.with_name(f".cases.{out.name}")
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        cases = checked_cases(manifest, task, scratch, encoding, domain)
        if len(domains := sorted({case.domain for case in cases})) > 1:
            raise InputError(f"{manifest} has the domains {', '.join(domains)}: choose one with --domain")
        write_store(cases, task, scratch / "cases.h5", core_count())
        train(scratch / "cases.h5", [case.name for case in cases], task, training, out, device)
    finally:
        shutil.rmtree(scratch)
    return len(cases)
