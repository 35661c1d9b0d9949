"""Bright discs on a wavy slope, and assessments of logits that are given."""

import numpy as np
import torch

from edcp.quality.evidence import Evidence
from edcp.quality.profile import Profile, measured_profile
from edcp.quality.tally import Tally


def disc(centre=(0.5, 0.5), radius=0.2, side=64):
    down, across = (np.indices((side, side)) + 0.5) / side
    return torch.from_numpy(np.hypot(down - centre[0], across - centre[1]) < radius)[None, None]


def picture(mask):
    steps = torch.linspace(0, 1, mask.shape[-1])
    return 0.2 * mask + steps / 2 + (20 * steps).sin() * (20 * steps[:, None]).sin() / 8 + 0.2


def profile(wandering):
    random = np.random.default_rng(0)
    masks = [disc(0.5 + random.uniform(-wandering, wandering, 2), random.uniform(0.15, 0.22)) for _ in range(20)]
    return Profile(**measured_profile((picture(mask), mask) for mask in masks))


ORGAN, LESION = profile(0.03), profile(0.3)


def assessed(images, mask, known=None, margin=5.0):
    (tally := Tally(images, "sigmoid")).add(margin * (2.0 * mask - 1))
    return Evidence(tally.totals(), ["disc"], known).assessment()
