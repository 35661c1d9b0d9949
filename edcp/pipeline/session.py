"""The plan as the rules see it, with the gaps in Snakemake's own bookkeeping closed."""

import base64
import hashlib
import json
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
from edcp.pipeline.locks import hold_preset
from edcp.pipeline.plan import Plan
from edcp.pipeline.survey import notice

RECORDS = Path(".snakemake/metadata")
LONGEST_RECORD_NAME = 254
# Every job takes one share and a measurement takes them all, so it runs alone on any executor.
ALL_SHARES = 1_000_000
Wildcards = Mapping[str, str]


class Session(Plan):
    def __init__(self, workflow: Any, overrides: dict[str, Any]) -> None:
        try:
            super().__init__(load_config(overrides))
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        self.workflow = workflow
        self.orders = Path(".snakemake/orders", self.preset)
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
        """Snakemake takes an output with no record as current, whatever settings made it; so such a job is forced."""

        def of_job(wildcards: Wildcards) -> list[str]:
            job = self._job(stage, wildcards)
            self.workflow.dag.forcefiles.update(file for file in job.outputs if _is_unrecorded(file))
            return job.inputs

        return of_job

    def order(self, stage: str) -> Callable[[Wildcards], str]:
        return lambda wildcards: str(self._order_file(self._job(stage, wildcards)))

    def _job(self, stage: str, wildcards: Wildcards) -> Job:
        return self.jobs[self.pattern(stage).format_map(dict(wildcards.items()))]

    def _order_file(self, job: Job) -> Path:
        """Named by its content. Snakemake records the name, and so reruns the job when the order changes."""
        return self.orders / f"{job.stage}-{hashlib.sha256(job.order.encode()).hexdigest()[:16]}.json"


def _is_unrecorded(output: str) -> bool:
    if not Path(output).exists():
        return False
    *folders, name = re.findall(f".{{1,{LONGEST_RECORD_NAME}}}", base64.urlsafe_b64encode(output.encode()).decode())
    try:
        return not json.loads(RECORDS.joinpath(*(f"@{folder}" for folder in folders), name).read_bytes())
    except (FileNotFoundError, ValueError):
        return True
