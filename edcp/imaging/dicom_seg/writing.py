"""A mask as a DICOM Segmentation: a segment for each region, and a frame wherever one meets a source frame.

highdicom's writer is not used, since it takes neither some frames of a file nor several files of frames.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image
from pydicom import Dataset

from edcp.imaging.dicom_seg.header import code, described, item, reference_to, segment
from edcp.imaging.formats.dicom.files import Series
from edcp.imaging.formats.dicom.frames import Frame, frame_count, frames_of
from edcp.imaging.formats.dicom.headers import open_file
from edcp.imaging.formats.dicom.stacking import LPS_TO_RAS, heights_of
from edcp.imaging.marks import mark
from edcp.imaging.masks import covered
from edcp.imaging.scan import Scan
from edcp.imaging.single_slice import as_stored
from edcp.imaging.write import COLOURS
from edcp.tasks import Task


class Source(NamedTuple):
    """A frame of the scan, with its labels by row and column. `reference` names its file, and there its frame."""

    frame: Frame
    reference: Dataset
    labels: np.ndarray


def segmentation_of(labels: np.ndarray, scan: Scan, series: Series, task: Task, made_by: str) -> Dataset:
    """Raises ValueError if the series cannot be referred to."""
    mask = as_stored(labels, scan)
    sources = list(_sources(mask, series))
    instances = {source.reference.ReferencedSOPInstanceUID: source.reference for source in sources}
    if len(instances) < len(series.files):
        raise ValueError("its files share a SOPInstanceUID, so a segmentation cannot say which slice it means")
    if mask.is_volume:
        sources = [sources[index] for index in np.argsort(heights_of([source.frame for source in sources]))]
    file = described(open_file(series.files[0]), list(instances.values()), _shared(mask, sources), mask.is_volume)
    file.SegmentSequence = [
        segment(index + 1, name, made_by, _cielab(COLOURS[index % len(COLOURS)]))
        for index, name in enumerate(task.regions)
    ]
    file.SegmentsOverlap = "YES" if sum(map(len, task.regions.values())) > len(task.labels) else "NO"
    file.Rows, file.Columns = sources[0].labels.shape
    present = [set(np.flatnonzero(np.bincount(source.labels.ravel("K"))).tolist()) for source in sources]
    frames = [
        (number, place, members)
        for number, members in enumerate(task.regions.values(), 1)
        # A file needs a frame, and some viewers one for each segment.
        for place in [place for place, own in enumerate(present) if own.intersection(members)] or [0]
    ]
    file.NumberOfFrames = len(frames)
    file.PerFrameFunctionalGroupsSequence = [_group(number, place, sources[place]) for number, place, _ in frames]
    # The bits run on from one frame to the next, so eight frames always fill whole bytes.
    eights = (frames[start : start + 8] for start in range(0, len(frames), 8))
    planes = ([covered(sources[place].labels, members) for _, place, members in eight] for eight in eights)
    bits = b"".join(np.packbits(eight, bitorder="little").tobytes() for eight in planes)
    file.add_new("PixelData", "OB", bits + bytes(len(bits) % 2))
    file.preamble = mark(np.frombuffer(file.PixelData, np.uint8)).encode().ljust(128, b"\0")
    return file


def _sources(mask: Scan, series: Series) -> Iterator[Source]:
    """Each frame takes the plane at its own position. An unevenly spaced series has more planes than frames."""
    for file, indices in zip(series.files, series.frames, strict=True):
        header = open_file(file)
        for frame in frames_of(file, header, indices):
            labels = mask.array
            if mask.affine is not None:
                depth = np.linalg.solve(mask.affine, LPS_TO_RAS @ [*frame.position, 1])[2]
                labels = labels[:, :, int(np.clip(np.rint(depth), 0, mask.shape[2] - 1))].T
            yield Source(frame, reference_to(header, frame.index if frame_count(header) > 1 else None), labels)


def _shared(mask: Scan, sources: list[Source]) -> Dataset:
    first = sources[0].frame
    if mask.affine is None:
        return item()
    step = abs(float(first.normal @ (LPS_TO_RAS @ mask.affine)[:3, 2]))
    measures = item(PixelSpacing=first.grid[6:8], SliceThickness=first.thickness or step)
    if len(sources) == mask.shape[2]:
        measures.update(item(SpacingBetweenSlices=step))
    directions = item(ImageOrientationPatient=first.grid[:6])
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[directions])


def _group(number: int, place: int, source: Source) -> Dataset:
    position = source.frame.position
    derivation = item(
        DerivationCodeSequence=[code("113076", "DCM", "Segmentation")], SourceImageSequence=[source.reference]
    )
    return item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[item(DimensionIndexValues=[number, place + 1] if position else number)],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        **({"PlanePositionSequence": [item(ImagePositionPatient=position)]} if position else {}),
    )


def _cielab(colour: tuple[int, int, int]) -> list[int]:
    """Pillow's bytes are scaled as DICOM's 16 bits are."""
    return [257 * band.tobytes()[0] for band in Image.new("RGB", (1, 1), colour).convert("LAB").split()]
