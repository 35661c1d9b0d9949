"""Reading a bundle's folder: its config, its weights and the task that they amount to."""

import json
from contextlib import chdir
from pathlib import Path
from typing import Any, Literal

from monai.bundle import ConfigParser
from monai.inferers import SimpleInferer, SliceInferer, SlidingWindowInferer, SlidingWindowInfererAdapt
from torch import nn

from edcp.errors import blamed_on
from edcp.networks.described import described
from edcp.networks.importers.bundle.config import build, components, origin_of, require_trust
from edcp.networks.importers.bundle.transforms import Transforms
from edcp.networks.importers.origin import Choices
from edcp.networks.importers.weights import fill, find_weights, read_checkpoint
from edcp.preprocessing import Preprocessing
from edcp.tasks import Task, Windows, plain_names


def read(folder: Path, choices: Choices) -> nn.Module:
    choices.allow_only("a MONAI bundle", "task", "checkpoint")
    folder = folder.absolute()
    file = next((file for end in ("json", "yaml", "yml") for file in folder.glob(f"configs/inference.{end}")), None)
    if file is None:
        raise ValueError("the bundle has no configs/inference.json or configs/inference.yaml")
    with blamed_on(file):
        config = ConfigParser.load_config_file(file)
    require_trust(config, choices)
    with blamed_on(folder / "configs/metadata.json"):
        metadata = json.loads((folder / "configs/metadata.json").read_bytes())
    parser = ConfigParser(config | {"_meta_": metadata, "bundle_root": str(folder)})
    with chdir(folder):
        parser.resolve_macro_and_relative_ids()
        weights, key = _weights(parser, folder, choices)
    origin = origin_of(folder, parser.get(), weights)
    model = build(origin, choices)
    content = read_checkpoint(weights, choices)
    with blamed_on(weights):
        fill(model, find_weights(model, content.get(key, content)))
    return described(model, _task(model, Transforms(origin), metadata, choices.task), origin)


def _weights(parser: ConfigParser, folder: Path, choices: Choices) -> tuple[Path, str]:
    """The file that the bundle's CheckpointLoader reads, and the network's key in it."""
    loader = next(iter(components(parser.get(), "CheckpointLoader")), {})
    key = next((key for key, value in loader.get("load_dict", {}).items() if "@network" in str(value)), "model")
    if choices.checkpoint:
        return folder / "models" / choices.checkpoint, key
    parser["edcp_weights"] = loader.get("load_path", "models/model.pt")
    return folder / ConfigParser(parser.get() | {"imports": ["$import os"]}).get_parsed_content("edcp_weights"), key


def _task(model: nn.Module, transforms: Transforms, metadata: dict[str, Any], given: Task | None) -> Task:
    """A given task says what the outputs are and how to mirror; the preprocessing and windows stay the bundle's."""
    form = metadata.get("network_data_format", {})
    if len(form.get("inputs", ())) != 1 or not form.get("outputs"):
        raise ValueError("its metadata.json must describe one input and an output under 'network_data_format'")
    taken, made = (next(iter(form[side].values())) for side in ("inputs", "outputs"))
    windows = _windows(transforms.inferer)
    convolutions = (layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d))
    axes = len(windows.size) if windows else len(next(convolutions).kernel_size)
    layout: Any = "slices" if isinstance(transforms.inferer, SliceInferer) else "volume" if axes == 3 else "picture"
    channels = transforms.network_arguments.get("in_channels", taken["num_channels"])
    names = [taken.get("channel_def", {}).get(str(index), "") for index in range(channels)]
    named = layout != "picture" and channels > 1
    preprocessing = Preprocessing(layout=layout, channels=channels, channel_names=(*plain_names(names),) * named)
    if given:
        lent = given.model_dump(include={"regions", "activation", "mirror", "average_mirrors", "output", "returns"})
        return Task(**lent, preprocessing=preprocessing, windows=windows)
    activation = transforms.activation()
    count = transforms.network_arguments.get("out_channels", made["num_channels"])
    regions = _regions(transforms.labels(count, activation, 2 if layout == "picture" else 3), made, activation)
    return Task(regions=regions, activation=activation, preprocessing=preprocessing, windows=windows)


def _regions(
    labels: list[int], made: dict[str, Any], activation: Literal["sigmoid", "softmax"]
) -> dict[str, tuple[int, ...]]:
    defined = made.get("channel_def", {})
    names = [defined.get(str(index), "") for index in range(activation == "softmax", len(labels) + 1)][: len(labels)]
    if activation == "sigmoid" and len(labels) == 1:
        names = [[*defined.values(), ""][len(defined) - 1]]
    elif activation == "sigmoid":
        # Where its outputs overlap, a label is only what the others leave of its output, and must not take its name.
        names = [""] * len(labels)
    names = plain_names([name or f"label {label}" for name, label in zip(names, labels, strict=True)])
    return {name: (label,) for name, label in zip(names, labels, strict=True)}


def _windows(inferer: Any) -> Windows | None:
    if type(inferer) is SimpleInferer:
        return None
    if type(inferer) not in (SlidingWindowInferer, SlidingWindowInfererAdapt, SliceInferer):
        raise ValueError(f"its inferer is a {type(inferer).__name__}; only simple and sliding ones are supported")
    size, overlap = inferer.roi_size, inferer.overlap
    if not isinstance(size, list | tuple) or min(side or 0 for side in size) < 1:
        raise ValueError(f"its inferer's roi_size is {size}; only a length for each axis is supported")
    if not isinstance(overlap, int | float) or (inferer.mode == "gaussian" and inferer.sigma_scale != 0.125):
        raise ValueError("its inferer has an overlap for each axis or a sigma_scale of its own, which is not supported")
    return Windows(size=tuple(size), overlap=overlap, blend=inferer.mode.value)
