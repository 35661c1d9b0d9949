"""List and check the cases of one task."""

import json
from pathlib import Path

from edcp.datasets.build import build_manifest
from edcp.datasets.sources.source import Source
from edcp.files import write_text
from edcp.tasks import Task


def run(out: Path, sources: list[tuple[Source, Path]], task: Task, survey: dict[str, object], workers: int) -> None:
    build_manifest(sources, task, out, workers)
    write_text(out.with_name("survey.json"), json.dumps(survey, indent=1) + "\n")
