"""From the values stored in a mask to a task's labels, refusing whatever does not fit."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edcp.datasets.manifests.blurred import UnknownLabels, nearest_labels
from edcp.datasets.manifests.label_maps import BLACK_AND_WHITE, GREY_ENCODINGS, parse_encoding
from edcp.errors import InputError
from edcp.imaging.mask_values import COLOUR, border
from edcp.imaging.scan import Scan
from edcp.tasks import TASKS, Task

BACKGROUND, RIM, CUP = 0, 1, 2


def canonical_mask(mask: Scan, encoding: str | None, task: Task) -> Scan:
    """The mask with the task's labels."""
    return replace(mask, array=canonical_labels(encoded_values(mask, encoding), encoding, task), palette=None)


def encoded_values(mask: Scan, encoding: str | None) -> np.ndarray:
    """A palette's indices, unless the encoding names colours."""
    if mask.palette is not None and encoding and max(parse_encoding(encoding)) >= COLOUR:
        return mask.palette[mask.array]
    return mask.array


def canonical_labels(values: np.ndarray, encoding: str | None, task: Task) -> np.ndarray:
    """The task's labels as uint8. With no `encoding`, the stored values must be those labels already."""
    try:
        return decoded(values, encoding, task)
    except InputError as error:
        if is_fundus(task) and (advice := _fitting_encoding(values, task)):
            raise InputError(f"{error}; {advice}") from None
        if isinstance(error, UnknownLabels):
            raise InputError(f"{error}; {_advice(values, error, encoding, task)}") from None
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
        labels = nearest_labels(values, label_map)
    if is_fundus(task) and labels.squeeze().ndim == 2:
        _require_nested(labels.squeeze())
    return labels


def _require_nested(labels: np.ndarray) -> None:
    """Background surrounds the disc, and the disc the cup: on the whole, since a real cup can poke out."""
    if np.mean(border(labels) == BACKGROUND) < 0.5:
        raise InputError("wrong mask encoding: the background does not surround the disc")
    disc = labels != BACKGROUND
    is_cup = labels[disc] == CUP
    if is_cup.all():
        raise InputError("wrong mask encoding, or an empty mask: there is no rim")
    distance = sum((axis - axis.mean()) ** 2 for axis in np.divmod(np.flatnonzero(disc), labels.shape[1]))
    if is_cup.any() and np.mean(distance, where=is_cup) > np.mean(distance, where=~is_cup):
        raise InputError("wrong mask encoding: the cup lies round the rim, not inside it")


def _advice(values: np.ndarray, error: UnknownLabels, encoding: str | None, task: Task) -> str:
    if not encoding and values.max() > 127:
        with suppress(InputError):
            decoded(values, BLACK_AND_WHITE, task)
            return f"pass the encoding {BLACK_AND_WHITE} if white is the label, or 255=0,0=1 if black is"
    return f"pass an encoding that gives every value its label, such as {error.example(task.labels)}"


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
