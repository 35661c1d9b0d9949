"""From the values stored in a mask to a task's labels, refusing whatever does not fit."""

import numpy as np

from edcp.datasets.manifests.label_maps import GREY_ENCODINGS, parse_encoding
from edcp.errors import InputError
from edcp.tasks import TASKS, Task

BACKGROUND, RIM, CUP = 0, 1, 2
GREY_TOLERANCE = 8
BLUR_WIDTH = 7


def canonical_labels(values: np.ndarray, encoding: str | None, task: Task) -> np.ndarray:
    """The task's labels as uint8. With no `encoding`, the stored values must be those labels already."""
    try:
        return decoded(values, encoding, task)
    except InputError as error:
        if is_fundus(task) and (advice := _fitting_encoding(values, task)):
            raise InputError(f"{error}; {advice}") from None
        raise


def is_fundus(task: Task) -> bool:
    return task.regions == TASKS["fundus"].regions and task.preprocessing.layout == "picture"


def decoded(values: np.ndarray, encoding: str | None, task: Task) -> np.ndarray:
    """`canonical_labels`, without the search for advice."""
    known = [BACKGROUND, *task.labels]
    label_map = parse_encoding(encoding) if encoding else dict(zip(known, known, strict=True))
    if foreign := sorted(set(label_map.values()) - set(known)):
        raise InputError(f"the encoding gives the labels {foreign}, but the task has only {known}")
    labels, matched = np.zeros_like(values, np.uint8), np.zeros_like(values, bool)
    for value, label in label_map.items():
        found = values == value
        matched |= found
        if label:
            labels[found] = label
    if not matched.all():
        if label_map not in GREY_ENCODINGS.values() or values.ndim != 2:
            raise _unknown(values[~matched], label_map)
        labels = _nearest_greys(values, label_map)
    if is_fundus(task) and labels.ndim == 2:
        _require_nested(labels)
    return labels


def _unknown(values: np.ndarray, label_map: dict[int, int]) -> InputError:
    distinct = np.unique(values).tolist()
    shown = ", ".join(map(str, distinct[:8])) + (" and more" if len(distinct) > 8 else "")
    return InputError(f"unknown labels {shown} (expected {', '.join(map(str, sorted(label_map)))})")


def _nearest_greys(values: np.ndarray, label_map: dict[int, int]) -> np.ndarray:
    """Read a mask with blurred edges. Another grey is blur only on a slope: a flat patch of it is an unknown label."""
    from scipy import ndimage

    if values.min() < 0 or values.max() > 255:
        raise _unknown(values[(values < 0) | (values > 255)], label_map)
    grey = values.astype(np.uint8)
    distances = np.abs(np.arange(256)[:, None] - np.array(list(label_map)))
    flat = ndimage.morphological_gradient(grey, size=3) <= 2
    if (strange := flat & (distances.min(axis=1) > GREY_TOLERANCE)[grey]).any():
        raise _unknown(grey[strange], label_map)
    labels = np.array(list(label_map.values()), np.uint8)[distances.argmin(axis=1)][grey]
    if label_map[128] == CUP:
        # The slope from background to rim passes through the cup's grey, and would ring the disc with cup.
        false_cup = (labels == CUP) & ~flat & (ndimage.morphological_gradient(grey, size=BLUR_WIDTH) > 160)
        labels[false_cup] = np.where(grey[false_cup] < 128, label_map[0], label_map[255])
    return labels


def _require_nested(labels: np.ndarray) -> None:
    """Background surrounds the disc, and the disc the cup: on the whole, since a real cup can poke out."""
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    if np.mean(border == BACKGROUND) < 0.5:
        raise InputError("wrong mask encoding: the background does not surround the disc")
    disc = labels != BACKGROUND
    is_cup = labels[disc] == CUP
    if is_cup.all():
        raise InputError("wrong mask encoding, or an empty mask: there is no rim")
    distance = sum((axis - axis.mean()) ** 2 for axis in np.divmod(np.flatnonzero(disc), labels.shape[1]))
    if is_cup.any() and np.mean(distance, where=is_cup) > np.mean(distance, where=~is_cup):
        raise InputError("wrong mask encoding: the cup lies round the rim, not inside it")


def _fitting_encoding(values: np.ndarray, task: Task) -> str | None:
    for encoding in (None, *GREY_ENCODINGS):
        try:
            labels = decoded(values, encoding, task)
        except InputError:
            continue
        if encoding is None:
            return "this mask holds 0 background, 1 rim, 2 cup"
        if (labels == CUP).any():
            return f"this mask fits the encoding {encoding}"
    return None
