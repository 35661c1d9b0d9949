"""From one domain's processed cases to a model file."""

import json
import math
from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from edcp.datasets.manifests.store import CaseStore
from edcp.errors import InputError
from edcp.files import file_digest
from edcp.hardware import choose_device
from edcp.networks.built_in import build_network
from edcp.networks.described import described
from edcp.networks.importers.origin import Origin, construct
from edcp.networks.model_file import save_model
from edcp.networks.resunet import ResUNet34
from edcp.parallel import map_ahead
from edcp.progress import progress
from edcp.tasks import Task
from edcp.training.architecture import require_fit
from edcp.training.batches import Batches
from edcp.training.calibration import as_trained
from edcp.training.checkpoint import Checkpoint
from edcp.training.patches import Patches
from edcp.training.profile import source_profile
from edcp.training.settings import Training, require_trainable
from edcp.training.statistics import source_statistics
from edcp.training.trainer import Trainer

IMAGENET = "timm/resnet34.tv_in1k"
READERS = 3
MEASURED_BATCHES = 16


def train(
    store: Path,
    cases: list[str],
    task: Task,
    training: Training,
    out: Path,
    device: str | None = None,
    code: str = "",
    constructor: str | None = None,
) -> None:
    """Train on `cases`, going on from a checkpoint beside `out` if it is of the same settings, data and `code`.

    A `constructor`, as `module:function`, builds the network in place of the task's built-in one.
    """
    if not cases:
        raise InputError(f"{store}: there is no case to train on")
    require_trainable(task)
    chosen, encoder = choose_device(device), None if constructor else _encoder_file(task, training.encoder)
    digests = [file_digest(path) for path in (store, encoder) if path]
    key = json.dumps([task.model_dump(), training.model_dump(), cases, digests, code, constructor])
    # The lock is for a job that outlived its killed scheduler.
    with CaseStore(store) as processed, FileLock(out.with_name(f".resume.{out.name}.lock")) as lock:
        drawing = (processed, cases, training.batch_size, training.seed, chosen.type == "cuda")
        batches = Patches(*drawing, task.windows.size) if task.windows else Batches(*drawing)
        steps = math.ceil(training.epochs * len(batches.samples) / batches.size) if training.epochs else training.steps
        model = _untrained(task, training.seed, encoder, constructor)
        if constructor:
            require_fit(model, task, batches(0)[0][:1], constructor)
        trainer = Trainer(model, task, training, steps, chosen, built_in=not constructor)
        checkpoint = Checkpoint(out, key, trainer.model, trainer.optimiser)
        remaining = range(checkpoint.restore(), steps)
        loaded = progress(map_ahead(batches, remaining, READERS), "Training", len(remaining))
        for step, batch in zip(remaining, loaded, strict=True):
            trainer.step(step, *batch)
            checkpoint.save_if_due(step + 1)
        if not _finite(trainer.model):
            raise InputError(f"{out}: training diverged; lower the learning rate from {training.learning_rate}")
        record = training.model_dump(exclude={"epochs"}) | {"steps": steps, "precision": trainer.precision}
        record["encoder"] = None if constructor else Path(training.encoder).name
        vars(model)["source_profile"] = source_profile(task, processed, cases)
        if constructor:
            model = described(model, task, Origin("checkpoint", {"constructor": constructor}))
        elif task.norm == "instance":
            sample = (batches(step)[0].to(chosen) for step in range(min(steps, MEASURED_BATCHES)))
            vars(trainer.model)["source_statistics"] = source_statistics(trainer.model, sample)
        save_model(model, out, as_trained(task, store, cases), record)
        checkpoint.path.unlink(missing_ok=True)
        Path(lock.lock_file).unlink()


def _finite(model: nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in model.state_dict().values())


def _encoder_file(task: Task, encoder: str) -> Path | None:
    if task.built_in != "resunet34" or encoder == "random":
        return None
    if encoder != "imagenet":
        return Path(encoder)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(IMAGENET, "model.safetensors"))
    except OSError as error:
        advice = "set the encoder to a copy of its model.safetensors, or to random"
        raise InputError(f"cannot download the ImageNet encoder {IMAGENET}: {advice} ({error})") from error


def _untrained(task: Task, seed: int, encoder: Path | None, constructor: str | None) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = construct(constructor) if constructor else build_network(task)
    if encoder and isinstance(model, ResUNet34):
        try:
            model.load_encoder(load_file(encoder))
        except (SafetensorError, RuntimeError, KeyError) as error:
            raise InputError(f"{encoder}: not a ResNet-34's weights as safetensors: {str(error)[:300]}") from error
    return model
