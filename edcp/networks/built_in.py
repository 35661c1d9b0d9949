"""The networks that a task can name."""

import pkgutil

from torch import nn

from edcp.tasks import Task

# By name, so that a ResUNet never waits for MONAI's import.
NETWORKS = {
    "resunet34": "edcp.networks.resunet:ResUNet34",
    "unet3d": "edcp.networks.unet3d:UNet3D",
    "small-unet": "edcp.networks.small_unet:SmallUNet",
}


def build_network(task: Task) -> nn.Module:
    options = (task.preprocessing.spatial_dims, task.norm) if task.built_in == "small-unet" else ()
    return pkgutil.resolve_name(NETWORKS[task.built_in])(task.preprocessing.channels, task.out_channels, *options)
