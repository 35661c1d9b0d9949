"""From a task's records, under every training seed, to a study of each experiment."""

import numpy as np
import pandas as pd

from edcp.errors import InputError
from edcp.evaluation.experiments import Benchmark, Experiment
from edcp.report.files import Results
from edcp.report.reading import joined, read_measurement, read_records
from edcp.report.study import Study


def studies(pool: list[Benchmark], results: dict[str, Results]) -> dict[str, Study]:
    """Costs are the first seed's. Seeds that all use the same given networks count as one."""
    first, seeds = pool[0], {}
    for benchmark in pool:
        cases = read_records(results[benchmark.name].runs, list(first.task.regions))
        places = cases.groupby(["row", "stream"], observed=True).indices
        networks = frozenset(cases.pop("checkpoint").unique())
        seeds[networks] = {name: select(cases, places, benchmark, each) for name, each in first.experiments.items()}
    measurements = {row: read_measurement(path) for row, path in results[first.name].measurements.items()}
    return {
        name: Study(first, experiment, pooled([seed.pop(name) for seed in seeds.values()]), measurements)
        for name, experiment in first.experiments.items()
    }


def select(cases: pd.DataFrame, places: dict, benchmark: Benchmark, experiment: Experiment) -> pd.DataFrame:
    runs = list(benchmark.runs(experiment))
    positions = cases["position"].to_numpy()
    picked = []
    lengths: dict[str, int] = {}
    for run in runs:
        stream = run.stream.name
        place = places.get((run.row, stream), [])
        lengths.setdefault(stream, len(place))
        if not len(place) or not np.array_equal(positions[place], np.arange(lengths[stream])):
            raise InputError(f"the {benchmark.name} records of {run.row} on {stream} are missing, cut or repeated")
        picked.append(place)
    number = np.repeat(np.arange(len(runs)), [len(place) for place in picked])
    selected = cases.take(np.concatenate(picked)).reset_index(drop=True)
    return selected.assign(
        run=number,
        training_seed=benchmark.training_seed,
        stream=selected["stream"].cat.rename_categories(lambda name: f"{name}.seed{benchmark.training_seed}"),
        order=pd.Categorical([run.order for run in runs])[number],
        own=np.array([run.stream.own for run in runs])[number],
    )


def pooled(seeds: list[pd.DataFrame]) -> pd.DataFrame:
    """Every seed has the same runs, which are numbered on."""
    for index, cases in enumerate(seeds):
        cases["run"] += index * (cases["run"].max() + 1)
    return joined(seeds)
