"""Making sure that a user's own architecture fits its task, before any training."""

import torch
from torch import Tensor, nn

from edcp.errors import InputError
from edcp.networks.returns import reading_of, require_logits
from edcp.tasks import Task


def require_fit(model: nn.Module, task: Task, images: Tensor, constructor: str) -> None:
    def logits() -> Tensor:
        return reading_of(model, task)(model(images), images)

    try:
        with torch.no_grad():
            model.eval()
            found = logits()
            if task.returns is None:
                require_logits(found, logits)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{constructor}, given the task's input {tuple(images.shape)}: {error}") from error
    if found.shape[1] != task.out_channels:
        raise InputError(
            f"{constructor} gives {found.shape[1]} channels, and the task's regions need {task.out_channels} "
            f"with the activation {task.activation}"
        )
