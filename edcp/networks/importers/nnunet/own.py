"""nnU-Net's own preprocessing and export, for the plans that `stock` does not cover."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from nnunetv2.inference.export_prediction import convert_predicted_logits_to_segmentation_with_correct_shape

from edcp.imaging.probabilities import as_bytes
from edcp.networks.importers.nnunet.plans import Plans
from edcp.networks.importers.nnunet.stock import Properties


def preprocess(plans: Plans, channels: Sequence[np.ndarray], spacing: list[float]) -> tuple[np.ndarray, Properties]:
    data, _, properties = plans.configuration.preprocessor_class(verbose=False).run_case_npy(
        np.stack(channels), None, {"spacing": spacing}, plans.manager, plans.configuration, plans.dataset
    )
    return data, properties


def export(plans: Plans, logits: np.ndarray, properties: Properties) -> np.ndarray:
    return _converted(plans, logits, properties, False)


def probabilities(plans: Plans, logits: np.ndarray, properties: Properties) -> Iterator[np.ndarray]:
    _, shares = _converted(plans, logits, properties, True)
    return map(as_bytes, shares if plans.labels.has_regions else shares[1:])


def _converted(plans: Plans, logits: np.ndarray, properties: Properties, with_probabilities: bool) -> Any:
    return convert_predicted_logits_to_segmentation_with_correct_shape(
        logits,
        plans.manager,
        plans.configuration,
        plans.labels,
        properties,
        with_probabilities,
        torch.get_num_threads(),
    )
