"""What a reader must know before trusting a table or figure."""

from edcp.evaluation.experiments import Benchmark, Experiment

SYNTHETIC = "Synthetic data: generated phantoms, which say nothing about accuracy on real scans."


def data_notes(benchmark: Benchmark) -> list[str]:
    notes = {
        SYNTHETIC: benchmark.synthetic,
        f"Absent, and left out: {', '.join(benchmark.absent)}.": benchmark.absent,
        "Crops are centred by the labels.": benchmark.label_centred,
        "This protocol leaks: the streams hold patients that the source trained on.": benchmark.leaking,
    }
    return [note for note, holds in notes.items() if holds]


def experiment_notes(experiment: Experiment, sources: list[str]) -> list[str]:
    notes = {
        f"Sources: {', '.join(sources)} only.": experiment.sources,
        "These are the tuning cases.": experiment.split == "tune",
        f"Streams run for {experiment.rounds} rounds.": experiment.rounds > 1,
        f"Unless named, the recipe is {experiment.recipes[0]}.": experiment.recipes != ("plain",),
        f"Run with the first order and seed only: {', '.join(experiment.once)}.": experiment.once,
    }
    return [note for note, holds in notes.items() if holds]
