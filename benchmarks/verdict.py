"""How often the verdict of `edcp compare` is wrong, by drawing patients from populations whose true gains are known.

python benchmarks/verdict.py results/wide/runs
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from edcp.comparing.verdict import LARGE, WORTH, gains_of, verdict_of

METHODS = ("cotta", "edcp", "edcp-plus", "grata", "intent", "norm", "sar", "tent", "vptta")
COUNTS, TRIALS, CLEAR = (8, 20, 50), 640, 0.05


def recorded(runs: Path) -> Iterator[np.ndarray]:
    """The gains (patients, methods) of each network on each domain that has 20 patients."""
    for task in sorted(runs.iterdir()):
        files = [file for method in ("source", *METHODS) for file in (task / method).glob("*.csv")]
        records = pd.concat(pd.read_csv(file, dtype={"patient": str}) for file in files)
        records["dice"] = records.filter(regex="^dice_").mean(axis=1)
        for _, cases in records.groupby(["source", "domain"]):
            dice = cases.pivot_table(index="patient", columns="row", values="dice").dropna()
            if len(dice) >= 20:
                yield dice.drop(columns="source").sub(dice["source"], axis=0).to_numpy()


def trial(population: np.ndarray, count: int, random: np.random.Generator) -> dict[str, float]:
    truth, gains = population.mean(axis=0), gains_of(sample := random.choice(population, count))
    kind, method = verdict_of(gains)
    return {
        "an interval misses": ((gains.low > truth) | (gains.high < truth)).any(),
        "wrong verdict": truth[method] <= 0 if kind == "adapt" else kind == "do not adapt" and truth.max() >= LARGE,
        # The hardest case for the verdict: every method's gains are shifted to a mean of 0.
        "adapts, if none gains": verdict_of(gains_of(sample - truth)).kind == "adapt",
        f"adapts, where one gains {CLEAR}": kind == "adapt" if truth.max() > CLEAR else np.nan,
        f"says not to, where none gains {WORTH}": kind == "do not adapt" if truth.max() < WORTH else np.nan,
    }


def main(runs: Path) -> None:
    random = np.random.default_rng(0)
    kinds = {
        "recorded": list(recorded(runs)),
        "normal": [random.normal(0, spread, (5000, 9)) for spread in (0.05, 0.15, 0.3)],
        "rare harm": [
            random.normal(0, 0.02, (5000, 1)) - 0.3 * (random.random((5000, 1)) < share) + 0.3 * share
            for share in (0.02, 0.05, 0.1, 0.2)
        ],
    }
    rates = {
        (f"{kind} ({len(populations)})", count): pd.DataFrame(
            [trial(populations[at % len(populations)], count, random) for at in range(TRIALS)], dtype=float
        ).mean()
        for kind, populations in kinds.items()
        for count in COUNTS
    }
    print((100 * pd.DataFrame(rates).T).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
