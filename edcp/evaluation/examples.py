"""Example segmentations, from a stream that is run again, since records keep no masks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edcp.evaluation.feed import Sample
from edcp.evaluation.scan_feed import feed_of
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.evaluation.tuning import chosen_options
from edcp.imaging.masks import covered
from edcp.inference.case import Prediction
from edcp.progress import progress


class Example(NamedTuple):
    """One plane of a case: `image` is (C, H, W), and the masks are (R, H, W)."""

    domain: str
    image: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray


def examples(row: Row, stream: Stream, inputs: Inputs, sweep: Path | None, count: int) -> list[Example]:
    """The middle case of each of the first `count` domains, so that none is chosen for looking good."""
    with feed_of([stream], inputs) as feed:
        visits = [visit for visit in feed.visits(stream) if visit.round == 1]
        by_domain = [[visit for visit in visits if visit.domain == domain] for domain in stream.domains[:count]]
        shown = {group[len(group) // 2].position for group in by_domain}

        def keep(sample: Sample, prediction: Prediction) -> Example | None:
            if sample.visit.position not in shown:
                return None
            truth = np.stack([covered(sample.labels, labels) for labels in feed.task.regions.values()], axis=1)
            return fullest_plane(sample.visit.domain, sample.images, truth, prediction.regions)

        adapter = feed.adapter(stream, row.method, chosen_options(row, sweep, stream.recipe))
        kept = feed.stream(adapter, visits[: max(shown) + 1], keep)
        return [example for example in progress(kept, "Examples", max(shown) + 1) if example]


def fullest_plane(domain: str, *arrays: np.ndarray) -> Example:
    """The plane with the most regions in its truth, and of those the largest. A volume is cut across its short axis."""
    across = 1 + int(np.argmin(arrays[0].shape[2:]))
    images, truth, predicted = (np.moveaxis(each[0], across, 0) if each.ndim == 5 else each for each in arrays)
    areas = truth.sum(axis=(2, 3))
    plane = np.lexsort([areas.sum(axis=1), np.count_nonzero(areas, axis=1)])[-1]
    return Example(domain, images[plane].copy(), truth[plane].copy(), predicted[plane].copy())
