"""Make every table and figure that shows no scan."""

from pathlib import Path

from edcp.evaluation.experiments import Benchmark
from edcp.report.build import write_report
from edcp.report.files import EXAMPLE_FILES, Results


def run(out: Path, benchmarks: list[Benchmark], results: dict[str, Results], left_out: list[str], scans: Path) -> None:
    # An earlier copy with scans must not lie beside the new report, looking current.
    for file in (scans, *map(scans.with_name, EXAMPLE_FILES)):
        file.unlink(missing_ok=True)
    write_report(benchmarks, results, out.parent, left_out)
