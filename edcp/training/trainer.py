"""One step of training, and the schedule that the steps follow."""

import math

import torch
from torch import Tensor, nn

from edcp.backends.mending import mend
from edcp.hardware import channels_last, choose_precision
from edcp.networks.returns import reading_of
from edcp.tasks import Task
from edcp.training.augmentation import Augmentation
from edcp.training.loss import segmentation_loss, targets
from edcp.training.settings import Training

WARM_UP = 0.3


class Trainer:
    """A network that is not `built_in` may draw random numbers, or need its tensors in their usual layout."""

    def __init__(
        self, model: nn.Module, task: Task, training: Training, steps: int, device: torch.device, built_in: bool = True
    ) -> None:
        self.model, self.task, self.training, self.steps, self.device = model.to(device), task, training, steps, device
        self.precision = choose_precision("auto", device)
        self.built_in, self.laid_out = built_in, channels_last if built_in else Tensor.contiguous
        self.reading = reading_of(model, task)
        for weight in model.train().parameters():
            weight.data = self.laid_out(weight.data)
        mend(model)
        self.optimiser = (
            torch.optim.AdamW(model.parameters(), fused=True)
            if training.optimiser == "adamw"
            else torch.optim.SGD(model.parameters(), momentum=0.99, nesterov=True, fused=True)
        )

    def step(self, step: int, images: Tensor, labels: Tensor) -> Tensor:
        """Learn from one batch, and return its loss."""
        images, labels = images.to(self.device, non_blocking=True), labels.to(self.device, non_blocking=True)
        seed = self.training.seed * 10_000_019 + step
        augmentation = Augmentation(torch.Generator().manual_seed(seed), self.device)
        if not self.built_in:
            torch.manual_seed(seed + 1)
        if self.training.recipe == "strong":
            images = augmentation.strong(images)
        images, labels = augmentation.plain(images, labels, self.task.mirror)
        if self.training.recipe == "moderate":
            images = augmentation.moderate(images)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            returned = self.model(self.laid_out(images))
        logits = self.reading(returned, images)
        loss = segmentation_loss(logits, targets(labels, self.task), self.task.activation)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.param_groups[0]["lr"] = self.learning_rate(step)
        self.optimiser.step()
        return loss.detach()

    def learning_rate(self, step: int) -> float:
        done = step / self.steps
        if self.training.optimiser == "sgd":
            return self.training.learning_rate * (1 - done) ** 0.9
        if done < WARM_UP:
            return self.training.learning_rate * (1 - 0.96 * math.cos(math.pi / 2 * done / WARM_UP) ** 2)
        return self.training.learning_rate * math.cos(math.pi / 2 * (done - WARM_UP) / (1 - WARM_UP)) ** 2
