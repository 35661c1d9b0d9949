"""How often the report's 95% interval holds the true gain, in simulated benchmarks: the table in docs/report.md."""

import numpy as np
import pandas as pd

from edcp.report.statistics import difference

TRIALS = 1000
# Sources, training seeds and patients.
SHAPES = [(1, 2, 50), (2, 2, 5), (2, 2, 50), (5, 3, 50)]


def covers(generator: np.random.Generator, shape: tuple[int, int, int], by_network: float, skewed: bool) -> bool:
    """The true gain is 0. Patients differ by a standard deviation of 3, and each case by 2 more."""
    patients = 3 * (generator.exponential(size=shape[2]) - 1 if skewed else generator.normal(size=shape[2]))
    gains = patients + generator.normal(0, by_network, (*shape[:2], 1)) + generator.normal(0, 2, shape)
    pairs = pd.DataFrame(np.ndindex(shape), columns=["source", "training_seed", "patient"])
    found = difference(pairs.assign(gain=gains.ravel(), run=np.arange(gains.size) // shape[2]))
    return found.low <= 0 <= found.high


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for shape in SHAPES:
        kinds = [(0, False), (3, False), (0, True)]
        shares = (np.mean([covers(generator, shape, *kind) for _ in range(TRIALS)]) for kind in kinds)
        print(f"| {', '.join(map(str, shape))} | {' | '.join(f'{share:.0%}' for share in shares)} |")
