"""Take one source's network from those that VPTTA's authors released."""

from pathlib import Path

from edcp.datasets.checkpoints import fetch_checkpoints
from edcp.errors import InputError
from edcp.networks.loading import load_model
from edcp.networks.model_file import save_model
from edcp.pipeline.locks import sole_writer
from edcp.tasks import Task


def run(out: Path, folder: Path, path: Path | None, domain: str, task: Task) -> None:
    with sole_writer(str(folder)):
        networks = fetch_checkpoints(folder, path)
    if domain not in networks:
        raise InputError(f"{path or folder}: has networks for {', '.join(networks)}, and none for the domain {domain}")
    save_model(load_model(networks[domain], task=task), out)
