"""A scan's way into a bundle's network and back."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from monai.transforms import EnsureChannelFirstd, Transposed
from torch.nn.functional import pad

from edcp.imaging.painting import Exclusive, Overlapping
from edcp.imaging.probabilities import as_bytes
from edcp.imaging.restore import Restore
from edcp.imaging.scan import Scan, describe_shape
from edcp.networks.importers.bundle.transforms import Transforms
from edcp.networks.importers.channels import channels_of
from edcp.networks.importers.origin import Origin
from edcp.networks.outputs import probabilities
from edcp.tasks import Task


class Steps:
    def __init__(self, origin: Origin, task: Task) -> None:
        self.transforms, self.task = Transforms(origin), task

    def __call__(self, scan: Scan) -> tuple[np.ndarray, Restore]:
        # MONAI reads a picture as width by height, and a volume as we do, unless told otherwise.
        reverse = self.transforms.reverse_indexing
        reverse = not scan.is_volume if reverse is None else reverse
        case = self.transforms.forward(*self._as_read(scan, reverse))
        image = torch.as_tensor(case[self.transforms.key]).as_subclass(torch.Tensor).float()
        if image.ndim != len(scan.shape) + 1 or len(image) != self.task.preprocessing.channels:
            raise ValueError(f"the bundle's preprocessing gives {describe_shape(image.shape)}, unfit for its network")
        across = self.transforms.inferer.spatial_dim + 1 if self.task.preprocessing.layout == "slices" else None
        images, inside = self._padded(image.movedim(across, 0) if across else image[None])

        def by_output(logits: np.ndarray, as_probabilities: bool) -> torch.Tensor:
            own = torch.tensor(logits[slice(None), slice(None), *inside])
            own = probabilities(own, self.task.activation) if as_probabilities else own
            return own.movedim(0, across) if across else own[0]

        def as_stored(found: np.ndarray) -> np.ndarray:
            if (found := found.T if reverse else found).shape != scan.shape:
                raise ValueError(
                    f"the bundle's postprocessing gives {describe_shape(found.shape)}, not the scan's grid"
                )
            return found

        def labels(logits: np.ndarray) -> np.ndarray:
            own = by_output(logits, self.task.returns == "probabilities")
            return as_stored(self._labels(self.transforms.back(case, own).numpy()))

        def maps(logits: np.ndarray) -> Iterator[np.ndarray]:
            for shares in by_output(logits, True)[-len(self.task.regions) :]:
                yield as_stored(as_bytes(self.transforms.inverted(case, shares[None]).numpy()[0]))

        return images.contiguous().numpy(), Restore(labels, maps)

    def _as_read(self, scan: Scan, reverse: bool) -> tuple[np.ndarray, dict[str, Any]]:
        channels = [part.T if reverse else part for part in channels_of(scan, self.task.preprocessing)]
        meta: dict[str, Any] = {"spatial_shape": np.array(channels[0].shape), "original_channel_dim": float("nan")}
        if scan.affine is not None:
            meta |= {"affine": scan.affine.copy(), "original_affine": scan.affine.copy(), "space": "RAS"}
        if len(channels) == 1:
            return channels[0].copy(), meta
        # A file for each channel is stacked in front, and one file has them last: the transforms show which it expects.
        last = not scan.is_volume or any(
            isinstance(step, Transposed) or (isinstance(step, EnsureChannelFirstd) and step.adjuster.input_channel_dim)
            for step in self.transforms.later
        )
        return np.stack(channels, -last), meta | {"original_channel_dim": -last}

    def _padded(self, images: torch.Tensor) -> tuple[torch.Tensor, list[slice]]:
        """Images smaller than a window are padded here, in the inferer's own way."""
        sides = images.shape[2:]
        if self.task.windows is None:
            return images, [slice(None)] * len(sides)
        gaps = [max(window - side, 0) for window, side in zip(self.task.windows.size, sides, strict=True)]
        widths = [width for gap in reversed(gaps) for width in (gap // 2, gap - gap // 2)]
        mode = str(self.transforms.inferer.padding_mode)
        padded = pad(images, widths, mode, self.transforms.inferer.cval if mode == "constant" else None)
        return padded, [slice(gap // 2, gap // 2 + side) for gap, side in zip(gaps, sides, strict=True)]

    def _labels(self, found: np.ndarray) -> np.ndarray:
        """Bundles end with labels, with a mask for each output, or with probabilities."""
        if len(found) > 1:
            painter = Exclusive if self.task.activation == "softmax" else Overlapping
            shares = found.astype(np.float32).reshape(len(found), -1, *found.shape[-2:]) - 0.5
            paint = painter(self.task, shares)
            return paint.labels(*paint.contenders(shares)).reshape(found.shape[1:])
        if found.min() < 0 or found.max() > 255:
            raise ValueError("the bundle's postprocessing gives labels outside 0 to 255")
        return np.rint(found[0]).astype(np.uint8)
