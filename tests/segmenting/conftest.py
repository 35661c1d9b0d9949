import numpy as np
import pytest

from edcp import save_model
from tests.segmenting.samples import PICTURES, thresholds, write_picture


@pytest.fixture
def model(tmp_path):
    save_model(thresholds(), tmp_path / "model.safetensors", PICTURES)
    return tmp_path / "model.safetensors"


@pytest.fixture
def noise(tmp_path):
    """Pictures whose masks change with the least change of the adapter."""
    random = np.random.default_rng(0)
    return [write_picture(tmp_path / f"in/{n}.png", random.integers(0, 255, (32, 32), np.uint8)) for n in range(6)]
