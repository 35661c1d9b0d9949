import csv
import json

import numpy as np
import pytest

from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.records import columns, csv_line
from edcp.report.files import Results
from edcp.tasks import TASKS

ROWS = {name: {"method": name} for name in ("source", "tent", "edcp")}


def fabricated(name, row, streams, options, dice, cases, network):
    """Records in which `dice(row name, stream, domain, number)` is the disc's Dice, and the cup's is 0.1 less."""
    for stream in streams:
        visits = [(domain, number) for domain in stream.domains for number in range(cases(domain))]
        for position, (domain, number) in enumerate(visits * stream.rounds):
            disc = dice(name, stream, domain, number) + 0.01 * options.get("learning_rate", 0)
            yield {
                **dict.fromkeys(columns(["disc", "cup"]), 0),
                **{"version": 1, "row": name, "method": row.method, "options": json.dumps(options)},
                **{"stream": stream.name, "recipe": stream.recipe, "source": stream.source, "split": stream.split},
                **{"seed": stream.seed, "device": "cpu", "precision": "float32", "unit": "px", "seconds": 0.1},
                **{"domain": domain, "patient": f"{domain}{number}", "position": position, "checkpoint": network},
                **{"round": position // len(visits) + 1, "dice_disc": disc, "dice_cup": disc - 0.1},
                **{"hd95_disc": 10 * (1 - disc), "shift": np.sin(position), "trained": int(name != "source")},
                "new_domain": int(name == "edcp" and number == 1),
            }


@pytest.fixture
def make_results(tmp_path):
    def write(path, records):
        lines = [csv_line(columns(["disc", "cup"])), *(csv_line(record.values()) for record in records)]
        path.write_text("".join(lines))
        return path

    def make(dice, experiment, cases=lambda domain: 3, network=None, **settings):
        settings = {"name": "eyes", "task": TASKS["fundus"], "domains": ("A", "B", "C"), "rows": ROWS} | settings
        experiments = {"main": {"rows": list(settings["rows"])} | experiment}
        benchmark = Benchmark(experiments=experiments, **settings)
        runs, sweeps, measurements, network = [], {}, {}, network or benchmark.name
        for name, streams in benchmark.streams().items():
            row = benchmark.rows[name]
            runs.append(
                write(
                    tmp_path / f"{benchmark.name}-{name}.csv",
                    fabricated(name, row, streams, row.options, dice, cases, network),
                )
            )
        for name, streams in benchmark.sweeps().items():
            row = benchmark.rows[name]
            tried = [
                each
                for point in row.candidates()
                for each in fabricated(name, row, streams, point, dice, cases, network)
            ]
            sweeps[name] = write(tmp_path / f"{benchmark.name}-{name}-sweep.csv", tried)
        for number, name in enumerate(benchmark.measurements(), 1):
            cost = dict.fromkeys(["parameters", "forward_passes", "backward_passes", "peak_mb", "cases"], number)
            cost |= {"version": 1, "seconds": number / 4, "device": "cpu", "precision": "float32", "threads": 2}
            measurements[name] = tmp_path / f"{name}.json"
            measurements[name].write_text(json.dumps(cost))
        return [benchmark], {benchmark.name: Results(runs=runs, sweeps=sweeps, measurements=measurements)}

    return make


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report"


@pytest.fixture
def make_seeds(make_results):
    def make(dices, experiment, **settings):
        """One task, with a training seed from 1 for each of `dices`."""
        made = [
            make_results(dice, experiment, name=f"eyes.seed{seed}", pool="eyes", training_seed=seed, **settings)
            for seed, dice in enumerate(dices, 1)
        ]
        return [benchmark for (benchmark,), _ in made], {name: of[name] for _, of in made for name in of}

    return make


@pytest.fixture
def read(out):
    def table(name):
        """A CSV table's lines, by their first cell."""
        with (out / f"tables/{name}.csv").open(newline="", encoding="utf-8") as file:
            return {next(iter(line.values())): line for line in csv.DictReader(file)}

    return table
