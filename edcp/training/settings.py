"""How a source network is trained."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from edcp.errors import InputError
from edcp.settings import Settings
from edcp.tasks import Task


class Training(Settings):
    """`epochs`, where it is given, takes the place of `steps`.

    `adamw` follows a one-cycle schedule; `sgd` has Nesterov momentum 0.99 and polynomial decay.
    `encoder` is `imagenet` (downloaded), `random`, or the path of ResNet-34 weights; other networks start at random.
    """

    recipe: Literal["plain", "moderate", "strong"] = "plain"
    steps: PositiveInt = 1000
    epochs: PositiveInt | None = None
    batch_size: PositiveInt = 8
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    encoder: str = "imagenet"
    seed: NonNegativeInt = 0


def require_trainable(task: Task) -> None:
    if not (task.preprocessing.size or task.windows):
        raise InputError("training needs inputs of one size: give the task windows, or its preprocessing a size")
