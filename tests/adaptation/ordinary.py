"""Methods as their authors would write them, with no thought for the adapter."""

import copy
import enum
import math
import random
from collections import defaultdict, deque, namedtuple
from typing import ClassVar

import numpy as np
import torch
from torch import nn

import edcp

NORMS = (nn.modules.batchnorm._BatchNorm, nn.modules.instancenorm._InstanceNorm)


class Tent(edcp.Method):
    learning_rate: float = 0.02

    def setup(self, image):
        self.model.train().requires_grad_(False)
        weights = []
        for layer in self.model.modules():
            if isinstance(layer, NORMS):
                layer.requires_grad_(True)
                layer.track_running_stats, layer.running_mean, layer.running_var = False, None, None
                weights += layer.parameters()
        self.optimiser = torch.optim.Adam(weights, self.learning_rate)

    def adapt(self, images):
        logits = self.model(images)
        self.loss(logits).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return logits

    def loss(self, logits):
        return self.entropy(logits).mean()


Entry = namedtuple("Entry", ["key", "count"])
Phase = enum.Enum("Phase", ["EVEN", "ODD"])


class Bank:
    def __init__(self):
        self.entries = {}

    def push(self, image):
        key = image.flatten(2).mean(2).cpu().numpy()
        self.entries[key.tobytes()] = Entry(key, np.float32(len(self.entries)))

    def mean(self):
        return float(np.mean([entry.key.mean() + entry.count / 10 for entry in self.entries.values()]))


class Busy(edcp.Method):
    """Keeps every kind of state, and each bears on its logits."""

    betas: tuple[float, float] = (0.8, 0.9)
    notes: ClassVar = {"loss": math.nan}

    def setup(self, image):
        self.model.train()
        self.prompt = nn.Parameter(0.1 * torch.randn_like(image[..., :1]))
        self.projection = torch.rand(3, device=image.device)
        self.optimiser = torch.optim.Adam([self.prompt, *self.model.parameters()], 0.01, self.betas)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimiser, 1, 0.8)
        self.anchor = copy.deepcopy(self.model.state_dict())
        self.teacher, self.recent, self.bank, self.count, self.best = None, None, Bank(), 0, math.inf
        self.sums, self.last, self.phase = np.zeros(2), math.nan, Phase.EVEN
        self.generators = np.random.default_rng(3), np.random.RandomState(4), random.Random(5), torch.Generator()
        self.model.stem.register_forward_hook(self.keep)

    def keep(self, layer, inputs, features):
        self.features = features

    def adapt(self, images):
        self.count += 1
        if self.teacher is None:
            self.teacher = copy.deepcopy(self.model, {id(self): self}).requires_grad_(False)
            self.recent, self.by_phase = deque(maxlen=2), defaultdict(list)
            self.gain = nn.Parameter(images.new_ones(()))
            self.second = torch.optim.SGD([self.gain], 0.1, momentum=0.9)
        self.bank.push(images)
        self.phase = Phase.ODD if self.phase is Phase.EVEN else Phase.EVEN
        self.by_phase[self.phase].append(self.count)
        self.sums += [np.random.rand(), random.random()]
        first, second, third, fourth = self.generators
        self.sums[0] += first.random() + second.rand() + third.random() + torch.rand((), generator=fourth).item()
        student = self.model(images + self.prompt + 0.1 * torch.randn_like(images)) * self.gain
        loss = self.features.mean() + (student - self.teacher(images)).square().mean()
        loss.backward()
        self.note(loss=loss)
        self.recent.append(loss.detach())
        self.best, self.last = min(self.best, loss.item()), loss.item()
        if self.count % 2 == 0:  # so gradients wait for the next case
            for optimiser in (self.optimiser, self.second):
                optimiser.step()
                optimiser.zero_grad()
            self.schedule.step()
        for (name, fast), slow in zip(self.model.named_parameters(), self.teacher.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.3)
            fast.data = torch.where(torch.rand_like(fast) < 0.1, self.anchor[name], fast.data)

    def forward(self, images):
        if self.teacher is None:
            return self.model(images)
        self.count += 100  # which must be undone
        tallies = self.bank.mean() + float(self.sums.sum()) + self.best + len(self.by_phase[self.phase]) + self.count
        logits = self.teacher(images + self.prompt) * self.gain + self.projection.view(3, *[1] * (images.ndim - 2))
        return logits + (sum(self.recent) + tallies) / 10 + 0.01 * torch.rand_like(logits)
