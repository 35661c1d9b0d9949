"""Whole commands side by side on a CPU, from files to masks. It prints the tables of docs/speed.md.

python benchmarks/commands.py CARDIAC/cases.csv ABDOMEN/cases.csv BRATS MODELS WORK [ROW ...]

MODELS is the ROOT of nnunet_training.py after all three of its data sets, with bundle_training.py's in MODELS/bundle.
"""

import argparse
import json
import os
import shutil
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import command_inputs as inputs
from agreement import own_command
from command_measures import Cost, agreement, busy_processes, cost, one_pass
from common import CORES, apart

from edcp.hardware import choose_device, choose_precision


class Row(NamedTuple):
    scans: str
    count: int
    network: str
    first: int = 0


ROWS = {
    "cardiac": Row("cardiac", 100, "small 2D"),
    "cardiac-wide": Row("cardiac", 15, "full-width 2D"),
    "abdomen": Row("abdomen", 1, "small 3D", 1),
    "abdomen-wide": Row("abdomen", 1, "full-width 3D", 2),
    "brats": Row("BraTS", 2, "small 3D"),
    "brats-wide": Row("BraTS", 2, "full-width 3D", 2),
    "large": Row("abdomen", 1, "small 3D, 20 classes"),
    "bundle": Row("cardiac", 50, "small 3D bundle"),
    "bundle-ct": Row("abdomen", 3, "untrained 3D bundle"),
}
WAYS = {"default": [], "`--exact`": ["--exact"]}
HEADS = {
    "time": ["scans", "network", "its own tool, s", *(f"{way}, {unit}" for way in WAYS for unit in ("s", "speed"))],
    "masks": ["scans", "network", "", "lowest case", "lowest label", "true Dice", "its widest gap", "findings lost"],
    "others": ["", "edcp", "against", "ratio"],
}


class Benchmark:
    def __init__(self, given):
        self.given, self.tables = given, defaultdict(list)

    def row(self, name):
        row, work = ROWS[name], self.given.work / name
        model, truths = apart(self.prepared, name)
        theirs = self.own(model, work, workers=(0, 1) if name == "cardiac" and not self.given.shared else (0,))
        ours = {way: self.segment(model, work, *options) for way, options in WAYS.items()}
        scans = "1 abdomen, enlarged" if name == "large" else f"{len(truths)} {row.scans}"
        times = [f"{x:.1f}" for each in ours.values() for x in (self.time(each), self.time(theirs) / self.time(each))]
        self.note("time", scans, row.network, f"{self.time(theirs):.1f}", *times)
        for way, options in WAYS.items() if "untrained" not in row.network else ():
            masks = work / "".join(["edcp", *options]), work / "own", truths, 3 if row.scans == "BraTS" else 255
            self.note("masks", scans, row.network, way, *apart(agreement, *masks))
        if name == "cardiac":
            plus = self.segment(model, work, "--method", "edcp-plus")
            self.compare(f"`edcp-plus` on {scans} scans, s", self.time(plus), "nnU-Net", self.time(theirs))
        if name == "large":
            self.compare("peak memory on the enlarged scan, GB", ours["default"].gigabytes, "nnU-Net", theirs.gigabytes)
        if name in ("cardiac-wide", "brats") and not self.given.shared:
            with busy_processes(2):
                busy = self.segment(model, work).seconds
            self.compare(f"{scans}, {row.network}, beside two busy processes, s", busy, "idle", ours["default"].seconds)

    def passes(self):
        side, clock = self.given.side, time.process_time if self.given.shared else time.perf_counter
        eager = apart(one_pass, side, None, clock)
        for precision in sorted({"float32", choose_precision("auto", choose_device("cpu"))}, reverse=True):
            mine = apart(one_pass, side, precision, clock)
            self.compare(f"one pass of a full-width 3D network on {side}³ in {precision}, s", mine, "eager", eager)

    def prepared(self, name):
        """The model and the true masks. The scans are in the row's folder."""
        given, row, work = self.given, ROWS[name], self.given.work / name
        for made in ("scans", "model"):
            shutil.rmtree(work / made, ignore_errors=True)
        cases = {
            "cardiac": lambda: inputs.listed(given.cardiac, "MnMs_A") + inputs.listed(given.cardiac, "bSSFP"),
            "abdomen": lambda: inputs.listed(given.abdomen, "CT")[::-1],
            "BraTS": lambda: inputs.brains(given.brats)[::-1],
        }[row.scans]()[row.first :][: row.count][: given.cases]
        cases = [inputs.enlarged(cases[0], work / "enlarged")] if name == "large" else cases
        inputs.link_scans(cases, work / "scans", numbered="bundle" not in name)
        if "bundle" in name:
            model = given.models / "bundle" if name == "bundle" else inputs.ct_bundle(work / "model")
        else:
            (small,) = given.models.glob(f"nnUNet_results/Dataset*_?{row.scans[1:]}/*")
            model = inputs.grown(small, work / "model", "wide" in name, 20 * (name == "large"))
        return model, [mask for _, mask in cases]

    def own(self, model, work, workers):
        """The quickest run of the model's own tool, with each number of `workers`."""
        kept = work / "own.json"
        if not (self.given.reuse and kept.exists()):
            costs = []
            for count in workers:
                shutil.rmtree(work / "own", ignore_errors=True)
                command, variables = own_command(model, work / "scans", work / "own", count)
                costs.append(cost(command, **variables))
                print(f"{work.name}, its own tool with {count} workers: {costs[-1]}", file=sys.stderr)
            kept.write_text(json.dumps(min(costs, key=self.time)))
        return Cost(*json.loads(kept.read_text()))

    def segment(self, model, work, *options):
        shutil.rmtree(out := work / "".join(["edcp", *options]), ignore_errors=True)
        command = [sys.executable, "-m", "edcp", "segment", model, work / "scans", "--out", out, "--device", "cpu"]
        return cost([*command, "--method", "source", *options, *["--trust"] * (model / "configs").is_dir()])

    def time(self, spent):
        return spent.processor_seconds if self.given.shared else spent.seconds

    def compare(self, what, ours, rival, theirs):
        self.note("others", what, f"{ours:.2f}", f"{rival}, {theirs:.2f}", f"{ours / theirs:.2f}")

    def note(self, table, *cells):
        self.tables[table].append(cells)
        print(*cells, sep=" | ", file=sys.stderr)


def print_table(head, rows):
    rule = ["--:" if cell.lstrip("+-").replace(".", "").isdecimal() else "---" for cell in rows[0]]
    print("", *(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("cardiac", "abdomen", "brats", "models", "work"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("rows", nargs="*", default=[*ROWS, "pass"], help=f"any of {', '.join(ROWS)} and pass")
    parser.add_argument("--shared", action="store_true", help="on a busy machine: one thread, and processor time")
    parser.add_argument("--reuse", action="store_true", help="keep the other tools' masks and times from the last run")
    parser.add_argument("--cases", type=int, help="at most so many in a row")
    parser.add_argument("--side", type=int, default=128, help="of the window of the row 'pass'")
    benchmark = Benchmark(given := parser.parse_args())
    threads = "1" if given.shared else str(CORES)
    os.environ.update(OMP_NUM_THREADS=threads, nnUNet_def_n_proc=threads)
    for name in given.rows:
        benchmark.passes() if name == "pass" else benchmark.row(name)
    for table, head in HEADS.items():
        if benchmark.tables[table]:
            print_table(head, benchmark.tables[table])


if __name__ == "__main__":
    main()
