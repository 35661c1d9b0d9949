"""Train the network of one source domain."""

from pathlib import Path

from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.splits import Split, split_cases
from edcp.tasks import Task
from edcp.training.loop import train
from edcp.training.settings import Training


def run(
    out: Path,
    manifest: Path,
    store: Path,
    domain: str,
    split: Split,
    task: Task,
    training: Training,
    code: str,
    constructor: str | None = None,
) -> None:
    cases = split_cases(read_manifest(manifest), split)[domain]["train"]
    train(store, cases, task, training, out, code=code, constructor=constructor)
