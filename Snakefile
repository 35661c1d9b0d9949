import sys

from edcp.pipeline.locks import hold_preset, visible_gpus
from edcp.pipeline.session import ALL_SHARES, start

plan = start(workflow, config)

# Without a GPU the networks' jobs run side by side, on one thread each so that Dice does not depend on --cores.
GPU = min(len(visible_gpus()), 1)
NETWORK_THREADS = 4 if GPU else 1
PYTHON = sys.executable
JOB = "{PYTHON:q} -m edcp job {params.order:q} --workers {threads} 2>&1 | tee {log:q}"


wildcard_constraints:
    data="[^/]+",
    task="[^/]+",
    domain="[^/]+",
    recipe="[^/]+",
    row="[^/]+",
    part="[^/]+",


onstart:
    hold_preset(plan.preset)
    plan.write_orders()


rule all:
    input:
        plan.outputs("train", "released", "sweep", "stream", "measure", "scans"),
        plan.report_files,


rule tables:
    """All but the figures of scans."""
    input:
        plan.report_files,


rule prepare:
    """All that needs the raw data."""
    input:
        plan.outputs("preprocess", "split"),


include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/report.smk"
