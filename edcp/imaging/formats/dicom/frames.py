"""One view of a plane, whether it is a file of its own or a frame of an enhanced file."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword

from edcp.imaging.formats.dicom.headers import words

FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "FrameContentSequence",
    "PixelValueTransformationSequence",
    "MREchoSequence",
    "MRDiffusionSequence",
    "CardiacSynchronizationSequence",
    "MRImageFrameTypeSequence",
    "CTImageFrameTypeSequence",
)


@dataclass(frozen=True, slots=True)
class Frame:
    """`grid` is the two directions, the two spacings, the rows and the columns. A picture has no `position`.

    `owner` is the patient and the stack. `traits` and `turn` tell apart the images of one position.
    """

    path: Path
    index: int
    position: tuple[float, ...]
    grid: tuple[float, ...]
    thickness: float = 0
    number: float | None = None
    owner: tuple[str, ...] = ()
    traits: dict[str, Hashable] = field(default_factory=dict)
    turn: tuple[float, ...] = ()

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.grid[:3], self.grid[3:6])
        return normal / np.linalg.norm(normal)


class Tags:
    """A frame's own elements, then those that the frames share, then the file's."""

    def __init__(self, header: Dataset, index: int) -> None:
        own = header.get("PerFrameFunctionalGroupsSequence")
        groups = [*([own[index]] if own else []), *(header.get("SharedFunctionalGroupsSequence") or [])]
        self.sources = [item for group in groups for name in FUNCTIONAL_GROUPS for item in group.get(name) or []]
        self.sources.append(header)
        self.header = header

    def get(self, *keywords: str) -> Any:
        tags = [tag_for_keyword(keyword) or 0 for keyword in keywords]
        # Looking a tag up among the keys is far quicker than asking for an absent keyword.
        values = (source[tag].value for source in self.sources for tag in tags if tag in source.keys())  # noqa: SIM118
        return next((value for value in values if value is not None and value != ""), None)

    def number(self, *keywords: str) -> float | None:
        """Anonymisers leave words where numbers belong."""
        try:
            return float(self.get(*keywords))
        except (TypeError, ValueError):
            return None


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frames_of(path: Path, header: Dataset, indices: Iterable[int] | None = None) -> list[Frame]:
    count, described = frame_count(header), len(header.get("PerFrameFunctionalGroupsSequence") or [])
    if described not in (0, count) or not 0 < count <= path.stat().st_size:
        raise ValueError(f"the header gives {count} frames, which the file does not hold")
    # One position for many frames does not say where the others lie.
    return [_frame(path, header, index, count == 1 or described > 0) for index in indices or range(count)]


def _frame(path: Path, header: Dataset, index: int, may_be_placed: bool) -> Frame:
    tags = Tags(header, index)
    position, directions, spacing = map(tags.get, ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
    size, owner = (header.Rows, header.Columns), (str(tags.get("PatientID") or ""), str(tags.get("StackID")))
    if not (may_be_placed and position and directions and spacing and any(directions)):
        return Frame(path, index, (), size, owner=owner)
    position, grid = tuple(map(float, position)), tuple(map(float, [*directions, *spacing, *size]))
    if (len(position), len(grid)) != (3, 10) or not np.isfinite(position + grid).all() or min(grid[6:]) <= 0:
        raise ValueError("the header gives no usable position, orientation and spacing")
    if abs(np.dot(grid[:3], grid[3:6])) > 0.01 or not (any(grid[:3]) and any(grid[3:6])):
        raise ValueError("the header's rows and columns are not at right angles")
    instance = tags.number("InstanceNumber")
    return Frame(
        path,
        index,
        position,
        grid,
        thickness=abs(tags.number("SliceThickness") or 0),
        number=tags.number("InStackPositionNumber") or (instance if frame_count(header) == 1 else None),
        owner=owner,
        traits={
            "echo": tags.number("EffectiveEchoTime", "EchoTime") or tags.number("EchoNumbers"),
            "type": (*words(tags.get("FrameType", "ImageType")), *words(tags.get("ComplexImageComponent"))),
            "b": tags.number("DiffusionBValue"),
            "time": tags.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
            "acquisition": tags.number("FrameAcquisitionNumber", "AcquisitionNumber"),
        },
        turn=(tags.number("NominalCardiacTriggerDelayTime", "TriggerTime") or 0, instance or 0, index),
    )
