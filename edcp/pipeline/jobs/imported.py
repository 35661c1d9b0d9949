"""Make a model file of a user's own network, with the source statistics that methods need."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from edcp.datasets.manifests.manifest import read_manifest
from edcp.datasets.manifests.splits import Split, split_cases
from edcp.datasets.manifests.store import CaseStore
from edcp.errors import InputError
from edcp.evaluation.feed import Visit
from edcp.evaluation.scan_feed import Reader
from edcp.inference.source import measure_source
from edcp.networks.loading import load_model
from edcp.networks.model_file import save_model, training_of
from edcp.networks.recognise import is_model_file
from edcp.pipeline.own_networks import OwnNetwork
from edcp.tasks import Task

MEASURED_CASES = 8
WITHOUT_LAYERS = ("torchscript", "exported")


def run(
    out: Path, network: OwnNetwork, task: Task, domain: str, manifest: Path, split: Split, store: Path | None
) -> None:
    """The `store` holds the domain's cases, unless the task's networks prepare their own."""
    model = _loaded(network, task)
    if problem := next(_mismatches(vars(model)["task"], task), None):
        raise InputError(f"{network.path}: {problem}")
    cases = read_manifest(manifest)
    trained = split_cases(cases, split).get(domain, {}).get("train", [])
    names = trained[:: len(trained) // MEASURED_CASES or 1][:MEASURED_CASES]

    def inputs() -> Iterator[Tensor]:
        if store:
            with CaseStore(store) as processed:
                yield from (torch.from_numpy(processed.images(name)) for name in names)
        else:
            reader = Reader(model, task)
            for case in (case for case in cases if case.domain == domain and case.name in names):
                yield torch.from_numpy(reader.sample(Visit(0, 1, domain, case.name, None), case).images)

    has_layers = getattr(vars(model)["origin"], "kind", None) not in WITHOUT_LAYERS
    if names and has_layers and not getattr(model, "source_statistics", None):
        measure_source(model, inputs())
    save_model(model, out, training=training_of(network.place) if is_model_file(network.place) else None)


def _loaded(network: OwnNetwork, task: Task) -> nn.Module:
    options = network.model_dump(exclude={"path", "task"})
    try:
        return load_model(network.place, task=network.task if network.has_own_task else task, **options)
    except InputError as error:
        advice = "\nIn the configuration, such an option is a key beside the network's `path`." * ("--" in str(error))
        raise InputError(f"{error}{advice}") from error


def _mismatches(own: Task, task: Task) -> Iterator[str]:
    """Regions are paired by name, since two data sets often number the same organs in another order."""
    theirs, ours = own.preprocessing, task.preprocessing
    if unknown := [name for name in task.regions if name not in own.regions]:
        yield f"it has no region {unknown[0]!r}; name the task's regions like its own: {', '.join(own.regions)}"
    if (theirs.layout == "picture") != (ours.layout == "picture"):
        yield f"it takes other scans than the task: set the task's preprocessing to `layout: {theirs.layout}`"
    if (theirs.crop == "labels") != (ours.crop == "labels"):
        yield f"the report says whether labels place the crops: set the task's preprocessing to `crop: {theirs.crop}`"
    names = [[name.casefold() for name in each.channel_names] for each in (theirs, ours)]
    if theirs.channels > 1 and all(names) and names[0] != names[1]:
        yield f"set the task's preprocessing to `channel_names: [{', '.join(theirs.channel_names)}]`, in this order"
