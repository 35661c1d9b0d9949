"""A scan's way into an nnU-Net and back."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from edcp.imaging.geometry import oriented, oriented_spacing
from edcp.imaging.restore import Restore
from edcp.imaging.scan import Scan
from edcp.networks.importers.channels import channels_of
from edcp.networks.importers.nnunet import stock
from edcp.networks.importers.nnunet.plans import READERS, Plans
from edcp.networks.importers.nnunet.postprocessing import apply_postprocessing
from edcp.networks.importers.origin import Origin
from edcp.tasks import Task

PICTURE_SPACING = [999.0, 1.0, 1.0]


class Steps:
    def __init__(self, origin: Origin, task: Task) -> None:
        self.plans, self.task, self.postprocessing = Plans(origin), task, origin.settings["postprocessing"]
        self.way = stock if stock.is_stock(self.plans) else import_module(f"{__package__}.own")

    def __call__(self, scan: Scan) -> tuple[np.ndarray, Restore]:
        channels = [self._as_read(part, scan) for part in channels_of(scan, self.task.preprocessing)]
        data, properties = self.way.preprocess(self.plans, channels, self._spacing(scan))
        by_slice = self.task.preprocessing.spatial_dims == 2

        def labels(logits: np.ndarray) -> np.ndarray:
            found = self.way.export(self.plans, logits.swapaxes(0, 1) if by_slice else logits[0], properties)
            return self._as_stored(apply_postprocessing(found, self.postprocessing), scan)

        def probabilities(logits: np.ndarray) -> Iterator[np.ndarray]:
            maps = self.way.probabilities(self.plans, logits.swapaxes(0, 1) if by_slice else logits[0], properties)
            return (self._as_stored(found, scan) for found in maps)

        images = np.ascontiguousarray(data.swapaxes(0, 1) if by_slice else data[None], np.float32)
        return images, Restore(labels, probabilities)

    def _as_stored(self, found: np.ndarray, scan: Scan) -> np.ndarray:
        stored = np.zeros(scan.shape, np.uint8, order="F" if scan.is_volume else "C")
        self._as_read(stored, scan)[...] = found
        return stored

    def _as_read(self, channel: np.ndarray, scan: Scan) -> np.ndarray:
        """A view with the three axes that the plans' reader would give."""
        if not scan.is_volume:
            return channel[None]
        return oriented(channel, scan.affine) if READERS[self.plans.reader] else channel.T

    def _spacing(self, scan: Scan) -> list[float]:
        if scan.affine is None or scan.spacing is None:
            return PICTURE_SPACING
        spacing = np.asarray(oriented_spacing(scan) if READERS[self.plans.reader] else scan.spacing[::-1])
        if np.count_nonzero(scan.affine[:3, :3]) > 3:
            # An oblique affine blurs the last digit, and nnU-Net resamples in another way once a ratio passes 3.
            stated = spacing.round(4).astype(np.float32)
            spacing = np.where(np.isclose(spacing, stated, rtol=3e-7, atol=0), stated, spacing)
        return spacing.tolist()
