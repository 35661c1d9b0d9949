"""Say which cases of one domain are for training, tuning and reporting."""

from pathlib import Path

from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.splits import Split, split_cases, write_split


def run(out: Path, manifest: Path, domain: str, split: Split) -> None:
    write_split(split_cases(read_manifest(manifest), split)[domain], out)
