"""The plan as the rules see it.

Snakemake documents no way to register a resource, to tell a dry run, or to list the jobs that are due. Those three uses
of `workflow` are why pyproject.toml bounds its version.
"""

import hashlib
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from edcp.errors import InputError
from edcp.files import writing
from edcp.pipeline.config import load_config
from edcp.pipeline.graph import Job
from edcp.pipeline.locks import hold_preset, is_running, visible_gpus
from edcp.pipeline.plan import Plan
from edcp.pipeline.stages import Stage
from edcp.pipeline.survey import notice

# Every job takes one share and a measurement takes them all, so it runs alone on any executor.
ALL_SHARES = 1_000_000
THREADS_FOR_A_GPU = 4
Wildcards = Mapping[str, str]


class Session(Plan):
    def __init__(self, workflow: Any, overrides: dict[str, Any]) -> None:
        try:
            super().__init__(load_config(overrides))
            self.clock = self._wound_clock()
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        self.workflow = workflow
        self.orders = Path(".snakemake/orders", self.preset)
        self.gpu = min(len(visible_gpus()), 1)
        workflow.register_resource("shares", ALL_SHARES)
        for receipt, obstacle in self.obstacles.items():
            if workflow.output_settings.dryrun and not Path(receipt).exists():
                notice(obstacle)

    def begin(self) -> None:
        """Called before the first job, and not in a dry run."""
        due = {file for job in self.workflow.dag.needrun_jobs() for file in job.output}
        if obstacles := [obstacle for receipt, obstacle in self.obstacles.items() if receipt in due]:
            raise WorkflowError("\n".join(obstacles))
        if not hold_preset(self.preset):
            raise WorkflowError(f"the preset {self.preset!r} is already running in this folder")
        shutil.rmtree(self.orders, ignore_errors=True)
        self.orders.mkdir(parents=True)
        for job in self.jobs.values():
            with writing(file := self._order_file(job)):
                file.write_text(job.order, encoding="utf-8")

    def log(self, stage: str) -> str:
        wildcards = re.findall(r"{\w+}", self.pattern(stage))
        return "/".join([f"results/{self.preset}/logs", stage, *wildcards]) + ".log"

    def inputs(self, stage: str) -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: [*self._job(stage, wildcards).inputs, str(self.clock)]

    def rule_outputs(self, stage: str) -> list[str]:
        """A stage of one job lists all its files."""
        return [self.pattern(stage)] if "{" in self.pattern(stage) else self.outputs(stage)

    def threads(self, stage: Stage) -> int:
        """Without a GPU, networks run side by side on one thread each, so that Dice does not depend on --cores."""
        if stage.all_cores:
            return self.workflow.cores
        return THREADS_FOR_A_GPU if stage.runs_network and self.gpu else 1

    def resources(self, stage: Stage) -> dict[str, int]:
        return {"shares": ALL_SHARES if stage.alone else 1} | ({"gpu": self.gpu} if stage.runs_network else {})

    def order(self, stage: str) -> Callable[[Wildcards], str]:
        return lambda wildcards: str(self._order_file(self._job(stage, wildcards)))

    def _job(self, stage: str, wildcards: Wildcards) -> Job:
        return self.jobs[self.pattern(stage).format_map(dict(wildcards.items()))]

    def _order_file(self, job: Job) -> Path:
        """Named by its content. Snakemake records the name, and so reruns the job when the order changes."""
        return self.orders / f"{job.stage}-{hashlib.sha256(job.order.encode()).hexdigest()[:16]}.json"

    def _wound_clock(self) -> Path:
        """An empty input of every job, newer than every output.

        Snakemake takes an output with no record as current, whatever settings made it. But it reruns a job for a newer
        input unless a record shows the same checksum, so this one reruns just the jobs that have no record.
        """
        clock = Path(".snakemake/clocks", self.preset)
        # A cluster's jobs plan too, and an input that is touched as a job ends would fail it.
        if not (clock.exists() and is_running(self.preset)):
            with writing(clock):
                clock.touch()
        return clock
