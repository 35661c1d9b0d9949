"""What the Snakefile does before its rules: make the plan, and close the gaps in Snakemake's own bookkeeping."""

import base64
import json
import sys
import textwrap
from pathlib import Path
from typing import Any

from edcp.errors import InputError
from edcp.pipeline.config import load_config
from edcp.pipeline.plan import Plan

RECORDS = Path(".snakemake/metadata")
# Every job takes one share and a measurement takes them all, so it runs alone on any executor.
ALL_SHARES = 1_000_000


def start(workflow: Any, overrides: dict[str, Any]) -> Plan:
    try:
        plan = Plan(load_config(overrides))
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    workflow.register_resource("shares", ALL_SHARES)
    if workflow.is_main_process and (settings := workflow.dag_settings):
        stages = settings.allowed_rules or {job.stage for job in plan.jobs.values()}
        unproven = {file for file in plan.outputs(*stages) if Path(file).exists() and not is_recorded(file)}
        settings.forcerun = {*settings.forcerun, *unproven}
    return plan


def is_recorded(output: str) -> bool:
    """Snakemake takes an output with no record, or half of one, as current, whatever settings made it."""
    *folders, name = textwrap.wrap(base64.urlsafe_b64encode(output.encode()).decode(), 254, break_on_hyphens=False)
    try:
        return bool(json.loads(RECORDS.joinpath(*(f"@{folder}" for folder in folders), name).read_bytes()))
    except (FileNotFoundError, ValueError):
        return False
