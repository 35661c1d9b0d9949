"""Where each stage writes, and the table of jobs that the rules look themselves up in."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from edcp.adaptation.catalogue import module_name
from edcp.pipeline.code import code_digest

OUTPUTS = {
    "gather": "data/{preset}/raw/{data}/receipt.json",
    "manifest": "data/{preset}/processed/{task}/manifest.csv",
    "split": "data/{preset}/processed/{task}/splits/{domain}.json",
    "preprocess": "data/{preset}/processed/{task}/{domain}.h5",
    "train": "results/{preset}/models/{task}/{recipe}/{domain}.safetensors",
    "released": "results/{preset}/models/{task}/{domain}.safetensors",
    "sweep": "results/{preset}/runs/{task}/{row}.sweep.csv",
    "stream": "results/{preset}/runs/{task}/{row}/{part}.csv",
    "measure": "results/{preset}/runs/{task}/{row}.cost.json",
    "report": "results/{preset}/report/report.html",
    "scans": "results/{preset}/scans/report.html",
}


@dataclass(frozen=True)
class Job:
    """`order` is all that the job is told, as JSON."""

    stage: str
    inputs: list[str]
    order: str

    @property
    def order_file(self) -> str:
        """Named by its content. Snakemake records the name, and so reruns the job when the order changes."""
        return f"{self.stage}-{hashlib.sha256(self.order.encode()).hexdigest()[:16]}.json"


class Graph:
    def __init__(self, preset: str) -> None:
        self.preset = preset
        self.orders = Path(".snakemake/orders", preset)
        self.jobs: dict[str, Job] = {}

    def pattern(self, stage: str) -> str:
        return OUTPUTS[stage].replace("{preset}", self.preset)

    def log(self, stage: str) -> str:
        wildcards = re.findall(r"{\w+}", self.pattern(stage))
        return "/".join([f"results/{self.preset}/logs", stage, *wildcards]) + ".log"

    def path(self, stage: str, **names: str) -> Path:
        return Path(self.pattern(stage).format_map({key: file_name(name) for key, name in names.items()}))

    def add(
        self,
        stage: str,
        out: Path,
        needs: Iterable[Path],
        methods: Iterable[str] = (),
        originals: str | None = None,
        **arguments: Any,
    ) -> Path:
        """Plan a call of `edcp.pipeline.jobs.<stage>.run(out, **arguments)`.

        It reruns when a file that it `needs` changes, or the code of its `methods`, or the digest of the user's
        `originals` that it reads.
        """
        code = code_digest(f"edcp.pipeline.jobs.{stage}", *map(module_name, methods))
        order = {"stage": stage, "code": code + (originals or ""), "arguments": {"out": out, **arguments}}
        self.jobs[str(out)] = Job(stage, list(dict.fromkeys(map(str, needs))), to_json(order).decode())
        return out

    def outputs(self, *stages: str) -> list[str]:
        return [output for output, job in self.jobs.items() if job.stage in stages]

    def inputs(self, stage: str) -> Callable[[Mapping[str, str]], list[str]]:
        return lambda wildcards: self._job(stage, wildcards).inputs

    def order(self, stage: str) -> Callable[[Mapping[str, str]], str]:
        return lambda wildcards: str(self.orders / self._job(stage, wildcards).order_file)

    def write_orders(self) -> None:
        shutil.rmtree(self.orders, ignore_errors=True)
        self.orders.mkdir(parents=True)
        for job in self.jobs.values():
            (self.orders / job.order_file).write_text(job.order, encoding="utf-8")

    def _job(self, stage: str, wildcards: Mapping[str, str]) -> Job:
        return self.jobs[self.pattern(stage).format_map(dict(wildcards.items()))]


def file_name(name: str) -> str:
    """A domain's name is the user's text, and a file's name passes through shells and schedulers."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
