import numpy as np
import pytest
from PIL import Image

from edcp.datasets.phantoms.fundus import CAMERAS, eye


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Six phantom eyes from each of the domains A and B."""
    folder, random, rows = tmp_path_factory.mktemp("eyes"), np.random.default_rng(0), ["image,mask,domain"]
    for index in range(12):
        picture, labels = eye(random, (48, 48), CAMERAS[index // 6])
        Image.fromarray(picture).save(folder / f"{index}.png")
        Image.fromarray(labels.astype(np.uint8)).save(folder / f"{index}-mask.png")
        rows.append(f"{index}.png,{index}-mask.png,{'AB'[index // 6]}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"
