"""The table of jobs that the rules look themselves up in."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from edcp.adaptation.catalogue import module_name
from edcp.pipeline.code import code_digest
from edcp.pipeline.stages import STAGES


@dataclass(frozen=True)
class Job:
    """`order` is all that the job is told, as JSON."""

    stage: str
    inputs: list[str]
    outputs: list[str]
    order: str


class Graph:
    def __init__(self, preset: str) -> None:
        self.preset = preset
        self.jobs: dict[str, Job] = {}

    def pattern(self, stage: str) -> str:
        return STAGES[stage].output.replace("{preset}", self.preset)

    def path(self, stage: str, **names: str) -> Path:
        return Path(self.pattern(stage).format_map({key: file_name(name) for key, name in names.items()}))

    def add(
        self,
        stage: str,
        out: Path,
        needs: Iterable[Path],
        arguments: dict[str, Any],
        *,
        beside: Iterable[str] = (),
        methods: Iterable[str] = (),
        constructors: Iterable[str | None] = (),
        network: str | None = None,
        originals: str = "",
    ) -> Path:
        """Plan a call of `edcp.pipeline.jobs.<stage>.run(out, **arguments)`, which also writes the files `beside` out.

        It reruns when its arguments or its code change, or a file that it `needs`, or the code of its `methods` and
        `constructors`, or the digest of the user's `originals` that it reads. If it names its built-in `network`, the
        others' code does not count.
        """
        own = sorted({name.partition(":")[0] for name in constructors if name})
        code = code_digest(f"edcp.pipeline.jobs.{stage}", *map(module_name, methods), *own, chosen=network)
        order = to_json({"stage": stage, "code": code, "originals": originals, "arguments": {"out": out, **arguments}})
        self.jobs[str(out)] = Job(stage, _once(needs), _once([out, *map(out.parent.joinpath, beside)]), order.decode())
        return out

    def outputs(self, *stages: str) -> list[str]:
        return [output for job in self.jobs.values() if job.stage in stages for output in job.outputs]


def file_name(name: str) -> str:
    """A domain's name is the user's text, and a file's name passes through shells and schedulers."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _once(paths: Iterable[Path]) -> list[str]:
    return list(dict.fromkeys(map(str, paths)))
