import sys

from edcp.pipeline.session import Session
from edcp.pipeline.stages import STAGES

plan = Session(workflow, config)
PYTHON = sys.executable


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
        plan.outputs("train", "released", "imported", "sweep", "stream", "measure", "report", "scans"),


rule tables:
    """All but the figures of scans."""
    input:
        plan.outputs("report"),


rule prepare:
    """All that needs the raw data."""
    input:
        plan.outputs("preprocess", "split"),


# One rule for each stage; docs/pipeline.md says what they make.
for name, stage in STAGES.items():

    rule:
        name:
            name
        input:
            plan.inputs(name),
        output:
            plan.rule_outputs(name),
        log:
            plan.log(name),
        priority: stage.priority
        localrule: stage.local
        threads: plan.threads(stage)
        resources:
            **plan.resources(stage),
        params:
            order=plan.order(name),
        shell:
            "{PYTHON:q} -m edcp job {params.order:q} --workers {threads} 2>&1 | tee {log:q}"
