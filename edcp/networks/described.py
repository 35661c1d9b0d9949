"""A model's task, which it carries as the attribute `task` unless its own code has a use for that name."""

from typing import Any

from torch import nn

from edcp.tasks import Task


class Described(nn.Module):
    """Carries the task and origin of a `module` that has attributes of those names."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.module(*arguments, **keywords)


def described(model: nn.Module, task: Task, origin: object) -> nn.Module:
    if not carried_task(model) and (hasattr(model, "task") or hasattr(model, "origin")):
        model = Described(model)
    vars(model).update(task=task, origin=origin)
    return model.eval()


def carried_task(*models: object) -> Task | None:
    """That of the first model to have one."""
    return next((task for model in models if isinstance(task := getattr(model, "task", None), Task)), None)
