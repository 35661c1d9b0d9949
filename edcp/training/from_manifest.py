"""The cases of one source, straight from a user's manifest."""

import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edcp.datasets.build import checked_cases
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.store import write_store
from edcp.errors import InputError
from edcp.files import writing
from edcp.parallel import core_count
from edcp.tasks import Task

FEWEST_PATIENTS_TO_VALIDATE = 5


class Source(NamedTuple):
    """`store` holds the cases of `trained`. Those `held_out` are of other patients."""

    store: Path
    trained: list[str]
    held_out: list[Case]


@contextmanager
def source_of(
    manifest: Path, task: Task, out: Path, domain: str | None, encoding: str | None, validation: float
) -> Iterator[Source]:
    """The cases of `domain`, but for a share `validation` of its patients. Their files last as long as the context."""
    # Beside the output, since a temporary folder may be too small for the scans, or readable by others.
    scratch = out.with_name(f".cases.{out.name}")
    with writing(out):
        scratch.mkdir(exist_ok=True)
    try:
        cases = checked_cases(manifest, task, scratch, encoding, domain)
        if len(domains := sorted({case.domain for case in cases})) > 1:
            raise InputError(f"{manifest} has the domains {', '.join(domains)}: choose one with --domain")
        held_out = held_out_patients(cases, validation)
        trained = [case for case in cases if case.patient not in held_out]
        write_store(trained, task, store := scratch / "cases.h5", core_count())
        yield Source(store, [case.name for case in trained], [case for case in cases if case.patient in held_out])
    finally:
        shutil.rmtree(scratch)


def held_out_patients(cases: list[Case], share: float) -> set[str]:
    """The same whatever the training's seed or the rows' order, so that two trainings can be compared."""
    patients = sorted({case.patient for case in cases})
    if not share or len(patients) < FEWEST_PATIENTS_TO_VALIDATE:
        return set()
    return set(random.Random(0).sample(patients, max(1, round(share * len(patients)))))
