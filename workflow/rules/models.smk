rule train:
    """Train a source network."""
    input:
        plan.inputs("train"),
    output:
        plan.pattern("train"),
    log:
        plan.log("train"),
    priority: 1
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        shares=1,
    params:
        order=plan.order("train"),
    shell:
        JOB


rule released:
    """Take a source network from VPTTA's released ones."""
    input:
        plan.inputs("released"),
    output:
        plan.pattern("released"),
    log:
        plan.log("released"),
    localrule: True
    resources:
        shares=1,
    params:
        order=plan.order("released"),
    shell:
        JOB
