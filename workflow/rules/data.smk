# These jobs take every core, so they go first: behind smaller jobs they would wait until all of those had ended.
rule gather:
    """Download, unpack or generate a data set. Local, since compute nodes often have no network."""
    input:
        plan.inputs("gather"),
    output:
        plan.pattern("gather"),
    log:
        plan.log("gather"),
    priority: 2
    localrule: True
    threads: workflow.cores
    resources:
        shares=1,
    params:
        order=plan.order("gather"),
    shell:
        JOB


rule manifest:
    """List a task's cases and check every one."""
    input:
        plan.inputs("manifest"),
    output:
        plan.pattern("manifest"),
    log:
        plan.log("manifest"),
    priority: 2
    threads: workflow.cores
    resources:
        shares=1,
    params:
        order=plan.order("manifest"),
    shell:
        JOB


rule split:
    """Divide a domain's patients into training, tuning and reporting."""
    input:
        plan.inputs("split"),
    output:
        plan.pattern("split"),
    log:
        plan.log("split"),
    localrule: True
    resources:
        shares=1,
    params:
        order=plan.order("split"),
    shell:
        JOB


rule preprocess:
    """Orient, crop, resize and scale a domain's cases."""
    input:
        plan.inputs("preprocess"),
    output:
        plan.pattern("preprocess"),
    log:
        plan.log("preprocess"),
    priority: 2
    threads: workflow.cores
    resources:
        shares=1,
    params:
        order=plan.order("preprocess"),
    shell:
        JOB
