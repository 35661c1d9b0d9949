"""How a network's outputs become one label for each voxel. Logits are (K, planes, rows, columns)."""

import numpy as np

from edcp.tasks import Task


class Exclusive:
    """The likeliest output wins."""

    def __init__(self, task: Task, logits: np.ndarray) -> None:
        self.label_of = np.array([0, *map(min, task.regions.values())], np.uint8)
        self.found = np.stack([plane[1:].max(axis=0) > plane[0] for plane in logits.swapaxes(0, 1)])

    def contenders(self, logits: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """The probabilities of the outputs that can win somewhere, and their indices."""
        shares = np.exp(logits - logits.max(axis=0))
        shares /= shares.sum(axis=0)
        outputs = np.flatnonzero(shares.max(axis=(1, 2, 3)) >= 0.99 / len(shares))
        return shares[outputs], outputs.tolist()

    def labels(self, shares: np.ndarray, outputs: list[int]) -> np.ndarray:
        labels, best = np.full(shares.shape[1:], self.label_of[outputs[0]]), shares[0]
        for share, output in zip(shares[1:], outputs[1:], strict=True):
            np.copyto(labels, self.label_of[output], where=share > best)
            best = np.maximum(best, share)
        return labels


class Overlapping:
    """Regions are painted from the largest to the smallest, so that none hides another that lies within it."""

    def __init__(self, task: Task, logits: np.ndarray) -> None:
        self.found, sizes = np.zeros(logits.shape[1:], bool), []
        for output in logits:
            self.found |= (inside := output > 0)
            sizes.append(np.count_nonzero(inside))
        self.order = sorted(range(len(sizes)), key=lambda output: -sizes[output])
        self.joined = joined_labels(task)

    def contenders(self, logits: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Probabilities, stretched to run from -1 to 1, of the outputs that were found here; and their indices."""
        outputs = [output for output in self.order if logits[output].max() > 0]
        return np.tanh(logits[outputs] / 2), outputs

    def labels(self, shares: np.ndarray, outputs: list[int]) -> np.ndarray:
        labels = np.zeros(shares.shape[1:], np.uint8)
        for share, output in zip(shares, outputs, strict=True):
            np.copyto(labels, self.joined[output].take(labels), where=share > 0)
        return labels


def joined_labels(task: Task) -> np.ndarray:
    """For each region and old label, the new one of a voxel that joins the region.

    It stays in as many of its regions as it can, and enters as few others.
    """
    regions = list(task.regions.values())
    holders = {label: {at for at, members in enumerate(regions) if label in members} for label in (0, *task.labels)}
    joined = np.zeros((len(regions), 256), np.uint8)
    for table, members in zip(joined, regions, strict=True):
        for old, own in holders.items():
            changes = [(len(own - holders[new]), len(holders[new]), new) for new in members]
            table[old] = min(changes)[-1]
    return joined
