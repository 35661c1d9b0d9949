"""`edcp job`: what the pipeline's rules call."""

from pathlib import Path


def job(order: Path, workers: int = 1) -> None:
    """Run one job of the pipeline, from its order in .snakemake/orders."""
    from edcp.pipeline.runner import carry_out

    carry_out(order, workers)
