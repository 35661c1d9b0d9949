"""What a reader must know before trusting a table or figure."""

import json
from collections.abc import Callable, Iterable

from edcp.evaluation.experiments import Benchmark
from edcp.report.statistics import ALPHA
from edcp.report.study import Study

SYNTHETIC = "Synthetic data: generated phantoms, which say nothing about accuracy on real scans."
USE_OWN_STATISTICS = ("tent", "cotta", "sar", "grata")


def data_notes(benchmark: Benchmark) -> list[str]:
    notes = {
        SYNTHETIC: benchmark.synthetic,
        f"Absent, and left out: {', '.join(map(benchmark.label, benchmark.absent))}.": benchmark.absent,
        "Crops are centred by the labels.": benchmark.label_centred,
        "This protocol leaks: the streams hold patients that the source trained on.": benchmark.leaking,
    }
    return [note for note, holds in notes.items() if holds]


def warnings(study: Study) -> list[str]:
    """These come first in a caption."""
    tuning = ["These are the tuning cases."] * (study.experiment.split == "tune")
    return data_notes(study.benchmark) + tuning + dropped_steps(study)


def dropped_steps(study: Study) -> list[str]:
    """A row whose steps all fail scores as no adaptation does."""
    counts = study.dropped_steps
    rows = [
        f"{study.benchmark.row_label(row)} on {bad:.0f} of {total} cases" for row, bad, total in counts.itertuples()
    ]
    return [f"Steps that gave NaN or infinite values were dropped: {listed(rows)}."] * bool(rows)


def protocol(study: Study) -> list[str]:
    benchmark, experiment = study.benchmark, study.experiment
    once = listed(map(benchmark.row_label, experiment.once))
    notes = {
        f"Sources: {listed(map(benchmark.label, study.sources))} only.": {*benchmark.domains} - {*study.sources},
        f"Streams run for {experiment.rounds} rounds.": experiment.rounds > 1,
        f"Unless named, the recipe is {experiment.recipes[0]}.": experiment.recipes != ("plain",),
        f"Run with the first order and seed only: {once}.": once,
    }
    return [note for note, holds in notes.items() if holds]


def across_tasks(studies: list[Study], notes: Callable[[Study], list[str]], name: Callable[[Study], str]) -> list[str]:
    """Each note once, with the tasks that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for study in studies:
        for note in notes(study):
            about.setdefault(note, []).append(name(study))
    return [
        note if len(tasks) == len(studies) else f"{note[:-1]} ({', '.join(tasks)})." for note, tasks in about.items()
    ]


def spread(studies: list[Study]) -> str:
    if len(seeds := max((study.training_seeds for study in studies), key=len)) > 1:
        return f"± is the standard deviation over the training seeds {listed(map(str, seeds))}."
    return "± is the standard deviation over runs, each with its order and seed, of the same networks."


def coverage(studies: list[Study]) -> str:
    retrained = [len(study.training_seeds) > 1 for study in studies]
    if not any(retrained):
        return "Each source was trained once, so intervals cover the choice of patients but not of training seeds."
    return f"Intervals cover the choice of patients and of training seeds{', if several' * (not all(retrained))}."


def reference_name(study: Study) -> str:
    return "no adaptation" if study.reference == study.baseline else study.benchmark.row_label(str(study.reference))


def significance(studies: list[Study]) -> list[str]:
    names = listed((reference_name(study) for study in studies if study.reference), "or")
    return [f"† differs from {names} (p < {ALPHA}, with Holm's correction for a task's rows)."] * bool(names)


def control(studies: list[Study]) -> list[str]:
    """Why several baselines can score alike, with the gap that was measured here."""
    names: list[str] = []
    controls, gaps = [], []
    for study in studies:
        benchmark = study.benchmark
        rows = [row for row in study.rows if benchmark.rows[row].method in USE_OWN_STATISTICS]
        if rows and (row := control_row(study)):
            controls.append(benchmark.row_label(row))
            by_run = study.headline(study.paired(row)).groupby(["row", "run"], observed=True)["gain"].mean()
            gaps.append(by_run.groupby("row", observed=True).mean().loc[rows].abs().max())
        elif benchmark.network_kind != "BatchNorm":
            continue
        names += map(benchmark.row_label, rows)
    if not names:
        return []
    why = f"Before any learning, {listed(names)} {'swap' if len(set(names)) > 1 else 'swaps'} the source's BatchNorm "
    why += "statistics for the image's own."
    if not controls:
        return [why, "The control that does only that (norm-all) is not in this table."]
    return [
        why,
        f"{listed(controls)}, the control, does only that; its mean Dice is within {max(0.1, *gaps):.1f} of theirs.",
    ]


def control_row(study: Study) -> str | None:
    """Of the rows that take all statistics from the case, one that pools a patient's slices as the baselines do."""
    options = study.runs.groupby("row")["options"].first().map(json.loads)
    rows = [row for row in study.rows if study.benchmark.rows[row].method == "norm"]
    whole = [row for row in rows if (options[row].get("share"), options[row].get("layers")) == (1, None)]
    return max(whole, key=lambda row: options[row].get("scope") == "volume", default=None)


def listed(names: Iterable[str], last: str = "and") -> str:
    distinct = list(dict.fromkeys(names))
    return f" {last} ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))
