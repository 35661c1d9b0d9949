from dataclasses import replace

import numpy as np
import pytest

from edcp import InputError, save_model
from edcp.adaptation.adapter import Adapter
from edcp.segmenting.run import segment
from tests.segmenting.samples import PICTURES, SOURCE, masks, summary, thresholds, write_picture

EXACT = replace(SOURCE, exact=True, precision="auto")


def test_exact_mirrors_an_empty_picture_too_and_in_float32(tmp_path, monkeypatch):
    sure = thresholds()
    sure[1].weight.data *= 40
    save_model(
        sure, model := tmp_path / "model", PICTURES.model_copy(update={"mirror": (0, 1), "average_mirrors": True})
    )
    pictures = [write_picture(tmp_path / "in/eye.png"), write_picture(tmp_path / "in/dark.png", np.zeros((9, 9), "u1"))]
    calls, predict = [], Adapter.predict
    monkeypatch.setattr(Adapter, "predict", lambda *given: calls.append(1) or predict(*given))
    for name, options, passes in [("quick", SOURCE, 4 + 1), ("exact", EXACT, 4 + 4)]:
        calls.clear()
        segment(model, pictures, tmp_path / name, options)
        assert len(calls) == passes and {row["precision"] for row in summary(tmp_path / name)} == {"float32"}
    assert masks(tmp_path / "quick") == masks(tmp_path / "exact")
    with pytest.raises(InputError, match="--exact computes in float32"):
        segment(model, pictures, tmp_path / "both", replace(EXACT, precision="bfloat16"))


@pytest.mark.parametrize(
    ("other", "advice"), [(EXACT, "other settings"), (replace(SOURCE, precision="bfloat16"), "--precision float32")]
)
def test_a_folder_is_not_finished_in_another_way(model, noise, tmp_path, other, advice):
    segment(model, noise[:2], tmp_path / "out", SOURCE)
    with pytest.raises(InputError, match=advice):
        segment(model, noise, tmp_path / "out", other)
    assert segment(model, noise, tmp_path / "out", SOURCE)[:2] == (4, 2)
    assert segment(model, noise, tmp_path / "out", replace(other, overwrite=True)).segmented == 6
