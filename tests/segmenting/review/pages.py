import base64
import io
import json
import re
from dataclasses import replace

import nibabel
import numpy as np
from PIL import Image
from skimage.measure import points_in_poly

from edcp import save_model
from edcp.tasks import Task
from tests.segmenting.samples import SOURCE, thresholds

REVIEWING = replace(SOURCE, review=True)


def cases_of(folder):
    """The page's cases in its order, each with its card or None."""
    found = re.findall(r'application/json" id="(\w+)"[^>]*>(.*)</script>', (folder / "review.html").read_text("utf-8"))
    parts = {name: json.loads(text) for name, text in found}
    listing = parts.pop("listing")
    cases = [dict(zip(listing["columns"], row, strict=True)) for row in listing["rows"]]
    assert set(parts) <= {case["card"] for case in cases}, "a picture of no case was left in the page"
    return {case["name"]: case | {"card": parts.get(case["card"])} for case in cases}


def filled(path, shape):
    """The pixels whose centres lie inside an outline."""
    centres = 2 * np.indices(shape).reshape(2, -1).T[:, ::-1] + 1
    inside = np.zeros(len(centres), bool)
    for loop in path.split("z")[:-1]:
        inside ^= points_in_poly(centres, np.array(re.findall(r"-?\d+", loop), int).reshape(-1, 2).cumsum(axis=0))
    return inside.reshape(shape)


def pixels(picture):
    return np.array(Image.open(io.BytesIO(base64.b64decode(picture))).convert("L"))


def write_volume(folder):
    """A model, and a volume of 9 slices whose bright block is in the slices 3 to 6, counted from 1."""
    task = Task(regions={"a": [1, 2], "b": [2]}, preprocessing={"layout": "slices", "size": [32, 32], "channels": 1})
    save_model(thresholds(), folder / "slices.safetensors", task)
    voxels = np.zeros((32, 32, 9), np.float32)
    voxels[4:14, 18:28, 2:6] = 1
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([1.0, 1, 4, 1])), folder / "head.nii")
    return folder / "slices.safetensors", folder / "head.nii"
