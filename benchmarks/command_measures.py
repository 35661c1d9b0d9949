"""What commands.py measures: a command's time and memory, how far two sets of masks agree, and one pass."""

import os
import subprocess
import sys
import time
import timeit
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import nibabel
import numpy as np
import torch
from agreement import dice
from scipy.ndimage import label

import edcp
from edcp.imaging.geometry import bounding_box
from edcp.process import tune_process

SMALLEST_FINDING = 50  # cubic millimetres


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float


def cost(command, **variables):
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} ended with status {status}:\n{output.decode()[-3000:]}")
    return Cost(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20)


@contextmanager
def busy_processes(count):
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def agreement(ours, theirs, truths, true_labels):
    """Table cells. A case's Dice is the mean over its labels, and a finding is a connected part of one label."""
    between, gains, lost, findings = [], [], 0, 0
    for index, path in enumerate(truths):
        images = [nibabel.load(next(folder.rglob(f"case{index:03}*.nii.gz"))) for folder in (ours, theirs)]
        masks = [np.asarray(image.dataobj).astype(np.uint8) for image in (*images, nibabel.load(path))]
        box = bounding_box(masks[0] | masks[1] | masks[2])
        our, their, truth = (mask[box] for mask in masks)
        truth = truth.clip(max=true_labels)  # BraTS calls its third label 4
        between.append([dice(our == n, their == n) for n in np.union1d(our, their) if n] or [1.0])
        gains.append(np.mean([dice(our == n, truth == n) - dice(their == n, truth == n) for n in np.unique(truth)[1:]]))
        for n in np.unique(their)[1:]:
            parts, _ = label(their == n, np.ones((3, 3, 3)))
            large = np.bincount(parts.ravel()) * np.prod(images[1].header.get_zooms()) > SMALLEST_FINDING
            missed = np.bincount(parts[our == n], minlength=len(large)) == 0
            lost, findings = lost + np.sum((large & missed)[1:]), findings + np.sum(large[1:])
    lowest = f"{min(map(np.mean, between)):.4f}", f"{min(map(min, between)):.4f}"
    return *lowest, f"{100 * np.mean(gains):+.3f}", f"{100 * np.abs(gains).max():.3f}", f"{lost} of {findings}"


def one_pass(side, precision, clock):
    """Seconds for nnU-Net's usual 3D network, untrained. With no `precision`, it runs as it is written."""
    from dynamic_network_architectures.architectures.unet import PlainConvUNet
    from torch import nn

    layers = {"norm_op": nn.InstanceNorm3d, "norm_op_kwargs": {"affine": True}, "nonlin": nn.LeakyReLU}
    stages = (1, 6, [32, 64, 128, 256, 320, 320], nn.Conv3d, 3, [1, 2, 2, 2, 2, 2], 2, 5, 2, True)
    run = PlainConvUNet(*stages, **layers, nonlin_kwargs={"inplace": True}).eval()
    window = torch.randn(1, 1, side, side, side)
    if precision:
        tune_process()
        run = edcp.adapt(run, "source", precision=precision, device="cpu").predict
    with torch.no_grad():
        return min(timeit.repeat(lambda: run(window), timer=clock, repeat=3, number=1))
