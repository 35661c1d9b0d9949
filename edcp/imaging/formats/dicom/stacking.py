"""From the positions of slices to an even grid."""

from collections.abc import Sequence

import numpy as np

from edcp.imaging.formats.dicom.frames import Frame
from edcp.imaging.scan import require_within_limit

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
SAME_PLACE_MM = 0.005
OFF_GRID_SHARE_OF_A_STEP = 0.2
ALIKE, WIDER = 1.1, 1.4


def heights_of(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.position for frame in frames]) @ frames[0].normal


def is_even(heights: np.ndarray) -> bool:
    """Whether sorted heights are distinct, and lie on one grid but for rounding."""
    if len(heights) == 1:
        return True
    grid, step = np.linspace(heights[0], heights[-1], len(heights), retstep=True)
    return bool(step > SAME_PLACE_MM and np.abs(heights - grid).max() < OFF_GRID_SHARE_OF_A_STEP * step)


def stack(frames: Sequence[Frame]) -> tuple[np.ndarray, np.ndarray]:
    """The frame that fills each plane of the volume, and the affine of (column, row, plane).

    The order comes from positions, never from file names. A tilted gantry gives a sheared affine.
    """
    order = np.argsort(heights_of(frames))
    frames = [frames[index] for index in order]
    first, heights = frames[0], heights_of(frames)
    if len(frames) == 1:
        axis, start, step = first.normal, heights[0], first.thickness or 1
    elif np.diff(heights).min() <= SAME_PLACE_MM:
        raise ValueError("some slices are repeated or missing: not every position has the same number of images")
    elif is_even(heights):
        axis, start, step = _axis(frames, heights), heights[0], np.ptp(heights) / (len(frames) - 1)
    else:
        _require_complete(frames, heights)
        axis, (planes, start, step) = _axis(frames, heights), _even_planes(heights)
        order = order[planes]
    require_within_limit((int(first.grid[9]), int(first.grid[8]), len(order)))
    along_row, along_column, (between_rows, between_columns) = np.split(_usual_grid(frames), [3, 6])
    origin = first.position + axis * (start - heights[0])
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_row * between_columns, along_column * between_rows, axis * step, origin])
    return order, LPS_TO_RAS @ affine


def _usual_grid(frames: Sequence[Frame]) -> np.ndarray:
    """The directions and spacings, without what rounding did to single slices or to the directions' lengths."""
    grid = np.median([frame.grid[:8] for frame in frames], axis=0)
    grid[:6] /= np.linalg.norm(grid[:6].reshape(2, 3), axis=1).repeat(3)
    return grid


def _axis(frames: Sequence[Frame], heights: np.ndarray) -> np.ndarray:
    """How far the corner of a slice moves for each millimetre of height."""
    corners = np.array([frame.position for frame in frames]) - frames[0].position
    axis = corners[-1] / np.ptp(heights)
    if np.linalg.norm(corners - np.outer(heights - heights[0], axis), axis=1).max() > max(frames[0].grid[6:8]):
        raise ValueError("the slices are shifted sideways against each other, and make no volume")
    return axis


def _require_complete(frames: Sequence[Frame], heights: np.ndarray) -> None:
    """Tell a change of spacing from a hole, at each step that is wider than one beside it."""
    steps = np.diff(heights)
    numbers = np.array([frame.number for frame in frames], float)
    counted = np.abs(np.diff(numbers))
    is_numbered = np.isfinite(numbers).all() and len(set(numbers)) == len(numbers)
    skips = counted > counted.min() if is_numbered else np.zeros(len(steps), bool)
    beside = np.pad(steps, 1, "reflect")
    for index, step in enumerate(steps):
        neighbours, (below, above) = beside[[index, index + 2]], frames[index : index + 2]
        if step <= WIDER * neighbours.min():
            continue
        is_covered = step <= ALIKE * max(below.thickness, above.thickness)
        if skips[index]:
            is_hole = not is_covered or below.thickness == above.thickness
        else:
            narrows_again = all(WIDER * side.min(initial=step) < step for side in (steps[:index], steps[index:]))
            is_new_spacing = is_numbered and step <= ALIKE * neighbours.max() and not narrows_again
            is_hole = not (is_covered or is_new_spacing)
        if is_hole:
            raise ValueError(
                f"slices are missing: {below.path.name} and {above.path.name} lie {step:.3g} mm apart, "
                f"beside a step of {neighbours.min():.3g} mm"
            )


def _even_planes(heights: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The nearest slice to each plane of a grid at the finest spacing, that grid's first height, and its step.

    A thick slice is repeated, so it keeps its share of the volume and no value is invented.
    """
    steps = np.diff(heights)
    # A single short step is only the seam between two blocks.
    kept_up = np.flatnonzero(np.isclose(steps[:-1], steps[1:], rtol=ALIKE - 1))
    finest = kept_up[steps[kept_up].argmin()] if kept_up.size else np.argsort(steps)[(len(steps) - 1) // 2]
    step = steps[np.isclose(steps, steps[finest], rtol=ALIKE - 1)].mean()
    edges = np.r_[heights[0] - steps[0] / 2, heights[:-1] + steps / 2, heights[-1] + steps[-1] / 2]
    # The nudge sends every plane that is half way between two slices the same way.
    firsts = np.ceil((edges - heights[finest]) / step - 0.01).astype(int)
    require_within_limit((1, 1, firsts[-1] - firsts[0]))
    return np.repeat(np.arange(len(heights)), np.diff(firsts)), heights[finest] + firsts[0] * step, step
