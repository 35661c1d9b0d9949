"""From nnU-Net's plans to its network and our task."""

import copy
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from typing import Any

from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from torch import nn

from edcp.networks.ensemble import Ensemble
from edcp.networks.importers.origin import Choices, Origin
from edcp.preprocessing import Preprocessing
from edcp.tasks import Task, Windows, plain_names

# Whether each reader turns a volume to RAS. All of them then reverse its axes.
READERS = {
    "SimpleITKIO": False,
    "NibabelIO": False,
    "NaturalImage2DIO": False,
    "SimpleITKIOWithReorient": True,
    "NibabelIOWithReorient": True,
}
# nnU-Net imports and calls whatever its plans name.
KNOWN = {
    "network": r"dynamic_network_architectures\.architectures\.(residual_)?unet\.(PlainConv|Residual(Encoder)?)UNet",
    "layer": r"torch\.nn\.(modules\.[a-z]+\.)?[A-Z]\w+"
    r"|dynamic_network_architectures\.building_blocks\.residual\.(BasicBlockD|BottleneckD)",
    "preprocessor": "DefaultPreprocessor",
    "normalisation": "(ZScore|CT|No|RescaleTo01|RGBTo01)Normalization",
    "resampling": "resample_data_or_seg_to_shape|resample_torch_fornnunet|no_resampling_hack",
    "label manager": "LabelManager",
}
DEFAULT_TRAINER, BATCH_NORM_TRAINER = "nnUNetTrainer", "nnUNetTrainerBN"


class Plans:
    def __init__(self, origin: Origin) -> None:
        settings = copy.deepcopy(origin.settings)
        self.dataset = settings["dataset"]
        self.manager = PlansManager({"label_manager": "LabelManager"} | settings["plans"])
        with warnings.catch_warnings(action="ignore"):  # of plans from before 2.3, which it converts
            self.configuration = self.manager.get_configuration(settings["configuration"])
        self.reader = self.manager.plans["image_reader_writer"]
        channels = self.dataset.get("channel_names") or self.dataset["modality"]
        self.channels = [channels[index] for index in sorted(channels, key=int)]

    @cached_property
    def labels(self) -> Any:
        return self.manager.get_label_manager(self.dataset)

    def names(self) -> Iterator[tuple[str, str]]:
        """Each class or function that nnU-Net would look up, after its kind."""
        plan = self.configuration
        layers = (plan.network_arch_init_kwargs[key] for key in plan.network_arch_init_kwargs_req_import)
        yield "network", plan.network_arch_class_name
        yield from (("layer", name) for name in layers if name is not None)
        yield "preprocessor", plan.preprocessor_name
        yield from (("normalisation", name) for name in plan.normalization_schemes)
        yield from (
            ("resampling", plan.configuration[f"resampling_fn_{of}"]) for of in ("data", "seg", "probabilities")
        )
        yield "label manager", self.manager.plans["label_manager"]

    def task(self, mirror: Sequence[int]) -> Task:
        labels = self.labels
        named = {name: _members(value) for name, value in self.dataset["labels"].items() if name != "ignore"}
        outputs = list(map(_members, labels.foreground_regions if labels.has_regions else labels.foreground_labels))
        names = plain_names([next(name for name in named if named[name] == members) for members in outputs])
        size = self.configuration.patch_size
        pictures = self.reader == "NaturalImage2DIO" or self.dataset.get("file_ending") in (".png", ".bmp", ".jpg")
        preprocessing = Preprocessing(
            layout="picture" if pictures else "slices" if len(size) == 2 else "volume",
            channels=len(self.channels),
            channel_names=tuple(plain_names(self.channels)),
        )
        return Task(
            regions=dict(zip(names, outputs, strict=True)),
            activation="sigmoid" if labels.has_regions else "softmax",
            preprocessing=preprocessing,
            windows=Windows(size=size, placing="even"),
            mirror=tuple(mirror),
            average_mirrors=bool(mirror),
        )


def build(origin: Origin, choices: Choices) -> nn.Module:
    plans = Plans(origin)
    plan = plans.configuration
    if plan.previous_stage_name:
        raise ValueError(
            f"this is the second stage of a cascade, which is not supported; use '{plan.previous_stage_name}'"
        )
    if plans.reader not in READERS:
        raise ValueError(f"its scans are read by {plans.reader}; only these are supported: {', '.join(READERS)}")
    for kind, name in plans.names():
        if not re.fullmatch(KNOWN[kind], name):
            choices.require_trust(f"its plans name the {kind} {name!r}, which is not one of nnU-Net's own")
    sizes = len(plans.channels), plans.labels.num_segmentation_heads

    def member() -> nn.Module:
        if origin.settings["builder"] == BATCH_NORM_TRAINER:
            return _trainer(BATCH_NORM_TRAINER).build_network_architecture(plans.manager, plan, *sizes, False)
        architecture = plan.network_arch_class_name, plan.network_arch_init_kwargs
        imported = plan.network_arch_init_kwargs_req_import
        return get_network_from_plans(*architecture, imported, *sizes, allow_init=False, deep_supervision=False)

    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        members = [member() for _ in origin.settings["folds"]]
    return Ensemble(members) if len(members) > 1 else members[0]


def network_builder(trainer: str) -> str:
    """The stock trainer whose network this one has, so that the model file needs no other."""
    if trainer == DEFAULT_TRAINER:
        return trainer  # importing any trainer takes seconds
    builder = _trainer(trainer).build_network_architecture
    for name in (DEFAULT_TRAINER, BATCH_NORM_TRAINER):
        if builder is _trainer(name).build_network_architecture:
            return name
    raise ValueError(f"its trainer {trainer} builds an architecture of its own, which is not supported")


def _trainer(name: str) -> Any:
    from nnunetv2.utilities.find_objects import recursive_find_trainer_class_by_name

    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            return recursive_find_trainer_class_by_name(name)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(
            f"its trainer {name!r} is not installed, so its network is unknown; "
            "set nnUNet_extTrainer to the folder of the trainer's source, as for nnUNetv2_predict"
        ) from error


def _members(label_or_region: Any) -> tuple[int, ...]:
    return tuple(map(int, label_or_region if isinstance(label_or_region, list | tuple) else [label_or_region]))
