from itertools import combinations

import numpy as np
import pytest

from edcp.evaluation.examples import Example
from edcp.evaluation.experiments import Benchmark
from edcp.report.picture import house_style
from edcp.report.scans import Block, draw
from edcp.tasks import Task

ORGANS = ["liver", "right kidney", "left kidney", "spleen"]
LONG = "St Elsewhere General Hospital scanner 2"


def block(labels, domains, regions=("lungs",), shape=(16, 16), **settings):
    rows = {f"row{index}": {"method": "source"} for index in range(len(labels))}
    benchmark = Benchmark(
        name="abdomen",
        task=Task(regions={name: [index] for index, name in enumerate(regions, 1)}),
        domains=("Montgomery", *domains),
        rows=rows,
        row_labels=dict(zip(rows, labels, strict=True)),
        experiments={"main": {"rows": list(rows)}},
        **settings,
    )
    masks = np.zeros((len(regions), *shape), dtype=bool)
    cases = [Example(domain, np.zeros((1, *shape)), masks, masks) for domain in domains]
    return Block(benchmark, "Montgomery", dict.fromkeys(rows, cases))


@pytest.mark.parametrize(
    "blocks",
    [
        [block(["No adaptation", "EDCP"], ["B"])],
        [block(["No adaptation"], ["Shenzhen"], shape=(8, 16))],
        [block(["No adaptation", "EDCP with warm-up and a great deal more"], ["Shenzhen"], ORGANS, synthetic=True)],
        [block(["No adaptation", "EDCP"], ["Shenzhen", "JSRT"], shape=(16, 6))],
        [block(["No adaptation", "EDCP"], [LONG], shape=(16, 14))],
        [block(["No adaptation", "EDCP with warm-up"], ["B"], shape=(14, 16))],
        [block(["EDCP with warm-up"] * 6, ["Shenzhen", LONG]), block(["a", "b"], ["B"], ORGANS, (6, 16))],
    ],
)
def test_all_text_is_within_the_figure_and_apart(blocks):
    with house_style():
        figure = draw(blocks)
        figure.draw_without_rendering()
        texts = [text for axes in figure.axes for text in (axes.title, axes.yaxis.label) if text.get_text()]
        boxes = [each.get_window_extent() for each in (*texts, *(part.legends[0] for part in figure.subfigs))]
    assert len(texts) == sum(len(each.examples) + 1 + len(each.cases) for each in blocks)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
