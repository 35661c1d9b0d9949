"""What nnU-Net's default preprocessing and export give, in a small part of their time and memory.

Plans that ask for anything else get nnU-Net's own code.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from nnunetv2.preprocessing.normalization import default_normalization_schemes as schemes
from scipy.ndimage import label

from edcp.imaging.boundaries import chosen_at, highest, last_positive
from edcp.imaging.geometry import bounding_box, whole_box
from edcp.imaging.probabilities import probabilities_at
from edcp.networks.importers.nnunet.plans import Plans
from edcp.networks.importers.nnunet.resampling import cubic, places, thick_axis

Properties = dict[str, Any]
"""What nnU-Net notes of a case on the way in, under its own keys."""

DEFAULTS = {
    "preprocessor_name": "DefaultPreprocessor",
    "resampling_fn_data": "resample_data_or_seg_to_shape",
    "resampling_fn_probabilities": "resample_data_or_seg_to_shape",
    "resampling_fn_data_kwargs": {"is_seg": False, "order": 3, "order_z": 0, "force_separate_z": None},
    "resampling_fn_probabilities_kwargs": {"is_seg": False, "order": 1, "order_z": 0, "force_separate_z": None},
}


def is_stock(plans: Plans) -> bool:
    plan = plans.configuration
    known = all(hasattr(schemes, name) for name in plan.normalization_schemes)
    same = all(plan.configuration[key] == value for key, value in DEFAULTS.items())
    return known and same and plans.manager.plans["label_manager"] == "LabelManager"


def preprocess(plans: Plans, channels: Sequence[np.ndarray], spacing: list[float]) -> tuple[np.ndarray, Properties]:
    plan = plans.configuration
    channels = [channel.transpose(plans.manager.transpose_forward) for channel in channels]
    filled = channels[0] != 0
    for channel in channels[1:]:
        filled |= channel != 0
    box = bounding_box(filled) or whole_box(filled.shape)
    properties = {
        "spacing": spacing,
        "shape_before_cropping": filled.shape,
        "bbox_used_for_cropping": [[part.start, part.stop] for part in box],
        "shape_after_cropping_and_before_resampling": (size := filled[box].shape),
    }
    outside = -_outside(filled[box]).astype(np.int8) if any(plan.use_mask_for_norm) else None
    del filled
    own, planned = _spacings(plans, spacing)
    shape = [round(old / new * length) for old, new, length in zip(own, planned, size, strict=True)]
    if not all(shape):
        raise ValueError(f"at the model's spacing of {planned} mm the scan is less than one voxel thick")
    data = np.empty((len(channels), *shape), np.float32)
    for index, channel in enumerate(channels):
        # PyTorch aligns its memory, and the rounding of a matrix product may depend on that.
        values = torch.empty(size, dtype=torch.float32)
        values.numpy()[...] = channel[box]
        intensities = plans.manager.foreground_intensity_properties_per_channel[str(index)]
        scheme = getattr(schemes, plan.normalization_schemes[index])(plan.use_mask_for_norm[index], intensities)
        values.numpy()[...] = scheme.run(values.numpy(), outside)
        data[index] = cubic(values, shape, thick_axis(own, planned)).numpy()
    return data, properties


def export(plans: Plans, logits: np.ndarray, properties: Properties) -> np.ndarray:
    centres = _centres(plans, logits, properties)
    if plans.labels.has_regions:
        found = np.array([0, *plans.labels.regions_class_order], np.uint8)[chosen_at(logits, centres, last_positive)]
    else:
        found = chosen_at(logits, centres, highest)
    return _uncropped(plans, found, properties)


def probabilities(plans: Plans, logits: np.ndarray, properties: Properties) -> Iterator[np.ndarray]:
    maps = probabilities_at(
        logits, _centres(plans, logits, properties), "sigmoid" if plans.labels.has_regions else "softmax"
    )
    return (_uncropped(plans, found, properties) for found in maps)


def _centres(plans: Plans, logits: np.ndarray, properties: Properties) -> list[np.ndarray]:
    thick = thick_axis(*reversed(_spacings(plans, properties["spacing"])))
    sizes = zip(logits.shape[1:], properties["shape_after_cropping_and_before_resampling"], strict=True)
    return [places(old, new, axis == thick) for axis, (old, new) in enumerate(sizes)]


def _uncropped(plans: Plans, found: np.ndarray, properties: Properties) -> np.ndarray:
    bounds = zip(properties["bbox_used_for_cropping"], properties["shape_before_cropping"], strict=True)
    margins = [(start, length - stop) for (start, stop), length in bounds]
    return np.pad(found, margins).transpose(plans.manager.transpose_backward)


def _spacings(plans: Plans, spacing: list[float]) -> tuple[list[float], list[float]]:
    """The scan's and the network's, in the plans' order of axes. A 2D network keeps the scan's planes."""
    own = [spacing[axis] for axis in plans.manager.transpose_forward]
    return own, [own[0], *plans.configuration.spacing][-3:]


def _outside(filled: np.ndarray) -> np.ndarray:
    """What is empty and is no hole."""
    parts, _ = label(np.pad(~filled, 1, constant_values=True))
    return parts[1:-1, 1:-1, 1:-1] == parts[0, 0, 0]
