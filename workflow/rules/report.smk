rule report:
    """Make the tables and figures from the runs alone."""
    input:
        plan.inputs("report"),
    output:
        plan.outputs("report"),
    log:
        plan.log("report"),
    resources:
        shares=1,
    params:
        order=plan.order("report"),
    shell:
        JOB


rule scans:
    """Make Figure 4, which shows scans and so is kept apart."""
    input:
        plan.inputs("scans"),
    output:
        plan.outputs("scans"),
    log:
        plan.log("scans"),
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        shares=1,
    params:
        order=plan.order("scans"),
    shell:
        JOB
