"""Make Figure 4, and the copy of the report that shows it."""

from pathlib import Path

from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Inputs
from edcp.report.scans import write_scan_report


def run(
    out: Path, benchmarks: list[Benchmark], inputs: dict[str, Inputs], sweeps: dict[str, dict[str, Path]], report: Path
) -> None:
    write_scan_report(benchmarks, inputs, sweeps, report, out.parent)
