"""A bundle's own transforms, run on a scan that we have read."""

from functools import partial
from threading import Lock
from typing import Any, Literal

import numpy as np
import torch
from monai import transforms
from monai.data import ImageReader, MetaTensor

from edcp.networks.importers.bundle.config import components, explained, parsed
from edcp.networks.importers.bundle.quicker import Quicker
from edcp.networks.importers.origin import Origin

PREDICTION = "pred"
# Those that do not change the array, and the one that we follow.
LOADER_OPTIONS = {"keys", "reader", "dtype", "image_only", "ensure_channel_first", "reverse_indexing", "simple_keys"}
LOADER_OPTIONS |= {"meta_keys", "meta_key_postfix", "overwriting", "allow_missing_keys", "_target_", "_desc_"}


class Given(ImageReader):
    """Stands in for a file, so that the bundle's loader still sets the type and the metadata."""

    def __init__(self, array: np.ndarray, meta: dict[str, Any]) -> None:
        self.array, self.meta = array, meta

    def verify_suffix(self, filename: Any) -> bool:
        return True

    def read(self, data: Any, **kwargs: Any) -> np.ndarray:
        return self.array

    def get_data(self, img: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        return img, self.meta


class Transforms:
    def __init__(self, origin: Origin) -> None:
        with parsed(origin) as parser:
            options = next(iter(components(parser.get(), "LoadImaged", "LoadImageD", "LoadImageDict")), {})
            if isinstance(options.get("reader"), str):
                del options["reader"]  # it would never read, yet might need a library
            parser["loader_reverses"] = options.get("reverse_indexing")
            self.reverse_indexing = parser.get_parsed_content("loader_reverses")
            self.before, self.inferer, after = map(
                parser.get_parsed_content, ("preprocessing", "inferer", "postprocessing")
            )
            network = origin.settings["network"]
            stated = [key for key in ("in_channels", "out_channels") if f"{network}::{key}" in parser]
            self.network_arguments = {key: parser.get_parsed_content(f"{network}::{key}") for key in stated}
        self.loader, *self.later = _listed(self.before)
        if not isinstance(self.loader, transforms.LoadImaged) or len(self.loader.keys) != 1:
            raise ValueError("its preprocessing must begin with a LoadImaged of one key")
        if unknown := [key for key, value in options.items() if key not in LOADER_OPTIONS or isinstance(value, dict)]:
            raise ValueError(f"its LoadImaged has the option {unknown[0]!r}, which is not supported")
        for step in self.later:
            if isinstance(step, transforms.NormalizeIntensityd):
                vars(step.normalizer)["inverse"] = partial(_left_as_it_is, step.normalizer)
        self.key = self.loader.keys[0]
        self.after = [step for step in _listed(after) if not isinstance(step, transforms.SaveImaged)]
        # Inverting switches the shared transforms' tracing off for a while.
        self.lock = Lock()

    def forward(self, array: np.ndarray, meta: dict[str, Any]) -> dict[Any, Any]:
        with self.lock, explained(), Quicker():
            return self.before.flatten()(self.loader({self.key: "scan"}, Given(array, meta)), start=1)

    def back(self, case: dict[Any, Any], logits: torch.Tensor) -> torch.Tensor:
        """The post-processed prediction, on the grid that the loader gave even if the bundle does not lead it there."""
        image = case[self.key]
        case = case | {PREDICTION: MetaTensor(logits).copy_meta_from(image)}
        with self.lock, explained(), Quicker():
            case = transforms.Compose(self.after)(case)
            if image.applied_operations and not any(isinstance(step, transforms.Invertd) for step in self.after):
                case = transforms.Invertd(PREDICTION, self.before, self.key)(case)
        return torch.as_tensor(case[PREDICTION])

    def inverted(self, case: dict[Any, Any], values: torch.Tensor) -> torch.Tensor:
        """Values on the grid that the loader gave, resampled as the image was, with no postprocessing."""
        case = case | {PREDICTION: MetaTensor(values).copy_meta_from(case[self.key])}
        with self.lock, explained():
            if case[self.key].applied_operations:
                case = transforms.Invertd(PREDICTION, self.before, self.key, nearest_interp=False)(case)
        return torch.as_tensor(case[PREDICTION])

    def activation(self) -> Literal["sigmoid", "softmax"]:
        steps = [step for step in self.after if PREDICTION in getattr(step, "keys", ())]
        for activation, flags in (("softmax", ("softmax", "argmax")), ("sigmoid", ("sigmoid",))):
            if any(any(getattr(step, flag, ())) for step in steps for flag in flags):
                return activation  # type: ignore[return-value]
        raise ValueError(
            "its postprocessing has no softmax, argmax or sigmoid: give its activation and regions (--task)"
        )

    def labels(self, count: int, activation: str, axes: int) -> list[int]:
        """The label that the post-processing makes of each output when it alone is on."""
        post = transforms.Compose([step for step in self.after if not isinstance(step, transforms.Invertd)])
        labels = []
        for position, output in enumerate(range(activation == "softmax", count), 1):
            logits = torch.full((count, *[4] * axes), -9.0)
            logits[output] = 9
            found = post({PREDICTION: MetaTensor(logits), self.key: MetaTensor(logits[:1])})[PREDICTION]
            if len(found) == count > 1 and activation == "sigmoid":
                raise ValueError(f"it leaves {count} masks that may overlap: give the labels of its regions (--task)")
            labels.append((len(found) == 1 and round(float(found.max()))) or position)
        return labels


def _listed(transform: Any) -> list[Any]:
    return list(transform.flatten().transforms) if isinstance(transform, transforms.Compose) else [transform]


def _left_as_it_is(normalizer: Any, prediction: MetaTensor) -> MetaTensor:
    """MONAI 1.6.2 would give a prediction the image's mean and deviation, which bundles were not written for."""
    normalizer.pop_transform(prediction)
    return prediction
