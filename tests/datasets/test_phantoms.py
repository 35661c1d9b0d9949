import itertools
import json

import nibabel
import numpy as np
import pytest

from edcp.datasets.gather import gather
from edcp.datasets.phantoms.fundus import CAMERAS, eye
from edcp.datasets.sources import Phantoms, Source
from edcp.datasets.sources.catalogue import RELEASES

TASK_OF = dict.fromkeys(("vptta", "riga", "drishti", "refuge", "rim-one", "origa"), "fundus")
TASK_OF |= {"brats": "brats", "mmwhs": "heart"}


@pytest.mark.parametrize(("layout", "task"), TASK_OF.items())
def test_phantoms_pass_through_the_real_readers(build, layout, task):
    cases = build(task, Source(layout=layout, phantoms=Phantoms(count=2)))
    assert sorted(case.domain for case in cases) == sorted([*RELEASES[layout].domains] * 2)


@pytest.mark.parametrize(("layout", "size"), [("vptta", (24, 32)), ("brats", (16, 16, 8)), ("mmwhs", (16, 16, 8))])
def test_bytes_depend_on_the_seed_alone(tmp_path, layout, size):
    def scans(count, seed, workers):
        receipt = gather(Source(layout=layout, phantoms=Phantoms(count=count, size=size, seed=seed)), tmp_path, workers)
        return {item for item in json.loads(receipt.read_text())["sha256"].items() if not item[0].endswith(".csv")}

    assert scans(3, 0, workers=2) > scans(2, 0, workers=1)
    assert not scans(2, 0, workers=1) & scans(2, 1, workers=1)


def test_sites_show_one_eye_differently():
    pictures, labels = zip(*(eye(np.random.default_rng(0), (64, 64), camera) for camera in CAMERAS), strict=True)
    assert all(np.array_equal(labels[0], other) for other in labels)
    assert min(np.abs(a.astype(int) - b).mean() for a, b in itertools.combinations(pictures, 2)) > 8
    for picture in pictures:
        background, rim, cup = (picture[labels[0] == label].mean() for label in range(3))
        assert background < rim < cup


def test_hearts_lie_alike_in_space_though_stored_differently(build):
    for case in build("heart", Source(layout="mmwhs", phantoms=Phantoms(count=1))):
        image, mask = nibabel.load(case.image), nibabel.load(case.mask)
        assert "".join(nibabel.aff2axcodes(image.affine)) == {"CT": "LAS", "MR": "PSR"}[case.domain]
        assert (image.header["sform_code"] == 0) == (case.domain == "MR")
        labels = np.asarray(nibabel.as_closest_canonical(mask).dataobj)
        aorta, atrium, ventricle = (np.argwhere(labels == label).mean(axis=0) for label in (1, 2, 3))
        assert (aorta[0] > ventricle[0], atrium[1] < ventricle[1], aorta[2] > ventricle[2]) == (True, True, True)
