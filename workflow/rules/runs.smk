rule sweep:
    """Choose a row's options on the tuning cases."""
    input:
        plan.inputs("sweep"),
    output:
        plan.pattern("sweep"),
    log:
        plan.log("sweep"),
    priority: 1
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        shares=1,
    params:
        order=plan.order("sweep"),
    shell:
        JOB


rule stream:
    """Adapt along streams, and write a line for each case."""
    input:
        plan.inputs("stream"),
    output:
        plan.pattern("stream"),
    log:
        plan.log("stream"),
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        shares=1,
    params:
        order=plan.order("stream"),
    shell:
        JOB


rule measure:
    """Measure a row's cost, with no other job beside it."""
    input:
        plan.inputs("measure"),
    output:
        plan.pattern("measure"),
    log:
        plan.log("measure"),
    priority: -1
    threads: workflow.cores
    resources:
        gpu=GPU,
        shares=ALL_SHARES,
    params:
        order=plan.order("measure"),
    shell:
        JOB
