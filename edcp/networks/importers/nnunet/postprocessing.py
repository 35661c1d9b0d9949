"""nnU-Net's postprocessing.pkl, read as data. Its one kind of step keeps the largest component of some labels."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from edcp.errors import blamed_on
from edcp.networks.importers.weights import NUMPY_GLOBALS

KEEP_LARGEST = "nnunetv2.postprocessing.remove_connected_components.remove_all_but_largest_component_from_segmentation"


class DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (path := f"{module}.{name}") == KEEP_LARGEST:
            return path
        if path == "numpy.dtype" or (path in NUMPY_GLOBALS and name == "scalar"):
            return NUMPY_GLOBALS[path]
        raise ValueError(f"it names {path}, which is not nnU-Net's own step; --no-postprocessing leaves the file out")


def read_postprocessing(folder: Path, folds: list[str]) -> list[list[int]]:
    """The labels of each step, from the file that lies beside the plans or was determined for these folds."""
    places = (".", f"crossval_results_folds_{'_'.join(folds)}", "crossval_results_folds_*")
    files = next(filter(None, (sorted(folder.glob(f"{place}/postprocessing.pkl")) for place in places)), [])
    first, *others = list(map(_steps, files)) or [[]]
    if any(other != first for other in others):
        raise ValueError(
            f"{' and '.join(file.parent.name for file in files)} differ in their postprocessing.pkl: "
            "copy one beside plans.json, or pass --no-postprocessing"
        )
    return first


def apply_postprocessing(labels: np.ndarray, steps: list[list[int]]) -> np.ndarray:
    for step in steps:
        from nnunetv2.postprocessing import remove_connected_components as components

        labels = components.remove_all_but_largest_component_from_segmentation(labels, step)
    return labels


def _steps(path: Path) -> list[list[int]]:
    with blamed_on(path), path.open("rb") as file:
        functions, arguments = DataOnly(file).load()
        if functions != [KEEP_LARGEST] * len(arguments) or any(list(a) != ["labels_or_regions"] for a in arguments):
            raise ValueError("its steps are not nnU-Net's own; --no-postprocessing leaves the file out")
        return [_labels(step["labels_or_regions"]) for step in arguments]


def _labels(nested: Any) -> list[int]:
    return [label for part in nested for label in _labels(part)] if isinstance(nested, list | tuple) else [int(nested)]
