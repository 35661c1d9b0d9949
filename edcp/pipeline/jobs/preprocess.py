"""Turn the cases of one domain into the network's inputs."""

from pathlib import Path

from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.store import write_store
from edcp.tasks import Task


def run(out: Path, manifest: Path, domain: str, task: Task, workers: int) -> None:
    write_store([case for case in read_manifest(manifest) if case.domain == domain], task, out, workers)
