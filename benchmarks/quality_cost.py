"""The processor time of an assessment, beside that of the method alone, on one thread.

Run it in a project whose `wide` preset has trained the seed: python benchmarks/quality_cost.py SEED
"""

import sys
import time

import pandas as pd
import torch
from quality_trials import DATA, cases, models
from torch.nn.functional import interpolate

import edcp
from edcp.process import tune_process

METHODS = ("source", "edcp", "edcp-plus")
CASES = 10


def milliseconds(work, *arguments):
    started = time.process_time()
    return work(*arguments), 1000 * (time.process_time() - started)


def costs(model, scans):
    """A call tallies its logits, so the method's time is that of a call less that of a tally."""
    line = {}
    for method in METHODS:
        adapter, times = edcp.adapt(model, method), []
        for images in scans[:2] + scans:
            logits, call = milliseconds(adapter.volume, images)
            _, tally = milliseconds(adapter.assess, images, logits)
            _, rest = milliseconds(getattr, adapter, "quality")
            times.append((call - tally, tally + rest))
        alone, assessment = pd.DataFrame(times[2:]).mean()
        line |= {"assessment, ms": assessment, f"{method}, ms": alone, f"{method}, +%": 100 * assessment / alone}
    return line


if __name__ == "__main__":
    tune_process()
    torch.set_num_threads(1)
    lines = {}
    for data in DATA:
        _, model = next(models(data, int(sys.argv[1])))
        scans = [images for images, _ in cases(data, "tune")]
        lines[data] = costs(model, scans := scans[:: -(-len(scans) // CASES)])
    # The last network is ResUNet-34, and this is the size that it has in the paper.
    lines["fundus at 512 px"] = costs(model, [interpolate(images, (512, 512), mode="bilinear") for images in scans[:3]])
    print(pd.DataFrame(lines).T.round(1).to_string())
