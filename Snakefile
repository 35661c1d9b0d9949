import sys

from edcp.pipeline.locks import visible_gpus
from edcp.pipeline.session import ALL_SHARES, Session

plan = Session(workflow, config)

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
    plan.begin()


rule all:
    input:
        plan.outputs("train", "released", "sweep", "stream", "measure", "report", "scans"),


rule tables:
    """All but the figures of scans."""
    input:
        plan.outputs("report"),


rule prepare:
    """All that needs the raw data."""
    input:
        plan.outputs("preprocess", "split"),


include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/report.smk"
