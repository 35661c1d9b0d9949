"""The stages, of which the Snakefile makes a rule each. `edcp.pipeline.jobs.<stage>` does the work."""

from typing import NamedTuple


class Stage(NamedTuple):
    """`output` is the first file that a job writes.

    A `local` stage stays on a cluster's login node, since compute nodes often have no network. One that `runs_network`
    takes a GPU, one that has `all_cores` takes those, and one that runs `alone` has no other job beside it.
    """

    output: str
    priority: int = 0
    local: bool = False
    runs_network: bool = False
    all_cores: bool = False
    alone: bool = False


DATA, RESULTS = "data/{preset}", "results/{preset}"
# Jobs that take every core go first: behind smaller ones they would wait until all of those had ended.
STAGES = {
    "gather": Stage(DATA + "/raw/{data}/receipt.json", 2, local=True, all_cores=True),
    "manifest": Stage(DATA + "/processed/{task}/manifest.csv", 2, all_cores=True),
    "split": Stage(DATA + "/processed/{task}/splits/{domain}.json", local=True),
    "preprocess": Stage(DATA + "/processed/{task}/{domain}.h5", 2, all_cores=True),
    "train": Stage(RESULTS + "/models/{task}/{recipe}/{domain}.safetensors", 1, runs_network=True),
    "released": Stage(RESULTS + "/models/{task}/{domain}.safetensors", local=True),
    "imported": Stage(RESULTS + "/models/{task}/imported/{recipe}/{domain}.safetensors", 1, runs_network=True),
    "sweep": Stage(RESULTS + "/runs/{task}/{row}.sweep.csv", 1, runs_network=True),
    "stream": Stage(RESULTS + "/runs/{task}/{row}/{part}.csv", runs_network=True),
    "measure": Stage(RESULTS + "/runs/{task}/{row}.cost.json", -1, runs_network=True, all_cores=True, alone=True),
    "report": Stage(RESULTS + "/report/report.html"),
    "scans": Stage(RESULTS + "/scans/report.html", runs_network=True),
}
