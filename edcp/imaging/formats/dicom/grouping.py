"""Sorting DICOM files into scans."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from edcp.imaging.formats.dicom.acquisitions import Volume, split, volumes_of
from edcp.imaging.formats.dicom.damage import Neighbours
from edcp.imaging.formats.dicom.files import Series, SetAside
from edcp.imaging.formats.dicom.fragments import Piece, fragments_among
from edcp.imaging.formats.dicom.frames import Frame
from edcp.imaging.formats.dicom.headers import LOCALIZER
from edcp.imaging.formats.dicom.survey import File, survey

LOCALIZER_NAMES = re.compile(r"locali[sz]|scout|survey|\bloc\b", re.IGNORECASE)
DAMAGED = "may be a slice of this series"
UNPLACED = "it lacks a position, an orientation or a pixel spacing"
MOSAIC = "a Siemens mosaic tiles its slices in one image, and is not read; convert it to NIfTI with dcm2niix"


def group_files(files: Iterable[Path]) -> tuple[list[Series], list[SetAside]]:
    """Every file is in a series, or set aside with the reason.

    Several series may share a file, if it holds several scans as frames.
    """
    places = {path: place for place, path in enumerate(files)}
    found = [item for paths in split(places, lambda path: path.parent) for item in _group_folder(paths)]
    by_uid = split((item for item in found if isinstance(item, Series)), lambda one: one.uid)
    found = [item for item in found if isinstance(item, SetAside)]
    found += [item for same in by_uid for item in _joined(same)]
    series = sorted((item for item in found if isinstance(item, Series)), key=lambda one: places[one.files[0]])
    used = {path for one in series for path in one.files}
    aside = {item.path: item for item in found if isinstance(item, SetAside) and item.path not in used}
    return series, [aside[path] for path in places if path in aside]


def _group_folder(paths: list[Path]) -> Iterator[Series | SetAside]:
    files = [survey(path) for path in paths]
    sound = [file for file in files if not file.aside]
    neighbours = Neighbours({file.path: file.uid for file in sound})
    faults: dict[str, str] = {}
    for file in files:
        if file.is_blank and not neighbours.is_named_like_a_slice(file.path):
            yield SetAside(file.path, "an empty file, not a scan")
        elif file.aside:
            yield file.aside
            if file.aside.is_fault:
                fault = f"{file.path.name} {DAMAGED}, but {file.aside.reason}"
                faults |= dict.fromkeys([file.uid] if file.uid else neighbours.series_around(file.path), fault)
    series = []
    for members in split(sound, lambda file: file.uid):
        for item in _group_series(members):
            if isinstance(item, SetAside):
                yield item
            else:
                series.append(replace(item, fault=faults.get(item.uid, item.fault)))
    yield from _with_fragments_marked(series, {file.path: file for file in sound})


def _with_fragments_marked(series: list[Series], files: dict[Path, File]) -> list[Series]:
    pieces = {}
    for place, one in enumerate(series):
        held = zip(one.files, one.frames, strict=False)
        frames = [files[path].frames[index] for path, indices in held for index in indices]
        if frames and frames[0].position:
            pieces[place] = Piece(files[one.files[0]].uid, frames)
    places = list(pieces)
    fragments = {places[index] for index in fragments_among(list(pieces.values()))}
    return [replace(one, is_fragment=place in fragments) for place, one in enumerate(series)]


def _joined(same: list[Series]) -> Iterable[Series | SetAside]:
    """Discs and archives spread a long series over folders. Copies of one, and reused UIDs, repeat its numbers."""
    if not same[0].uid or len({one.path for one in same}) == 1:
        return same
    files: list[File] = []
    folders: dict[float | None, Path] = {}
    for path in dict.fromkeys(path for one in same for path in one.files):
        files.append(file := survey(path))
        if file.aside:  # it has changed since the first look
            return same
        for frame in file.frames:
            if frame.owner != files[0].frames[0].owner or folders.setdefault(frame.number, path.parent) != path.parent:
                return same
    joined = list(_group_series(files))
    if not any(isinstance(item, Series) and len({path.parent for path in item.files}) > 1 for item in joined):
        return same
    return _spoiled(joined, next((one.fault for one in same if DAMAGED in one.fault), ""))


def _spoiled(items: Iterable[Series | SetAside], fault: str) -> list[Series | SetAside]:
    return [replace(item, fault=fault) if fault and isinstance(item, Series) else item for item in items]


def _group_series(files: list[File]) -> Iterator[Series | SetAside]:
    uid = files[0].uid
    if any(file.is_mosaic for file in files):
        yield Series(tuple(file.path for file in files), uid, fault=MOSAIC)
        return
    placed: list[Frame] = []
    has_slices = sum(bool(frame.position) for file in files for frame in file.frames) > 1
    kinds = {file.kind for file in files if any(frame.position for frame in file.frames)}
    fault = ""
    originals: dict[tuple[object, ...], Path] = {}
    for file in files:
        first = file.frames[0]
        # Anonymisers and scripts reuse an instance's UID, so that alone does not make a copy.
        identity = (file.instance or file.path, first.position, first.turn, first.owner, *first.traits.values())
        if all(frame.position for frame in file.frames):
            if (original := originals.setdefault(identity, file.path)) == file.path:
                placed += file.frames
            else:
                yield SetAside(file.path, f"a copy of {original.name}")
        elif has_slices and file.kind in kinds:
            fault = f"{file.path.name} {DAMAGED}, but {UNPLACED}"
            yield SetAside(file.path, UNPLACED, is_fault=True)
        elif has_slices:
            yield SetAside(file.path, "it has no position in the patient, unlike the slices of its series")
        else:
            for frame in file.frames:
                yield _as_series(Volume([frame], (f"frame-{frame.index + 1}",) * (len(file.frames) > 1)), "")
    if placed:
        yield from _spoiled(_group_slices(placed, uid, files[0].description), fault)


def _group_slices(frames: list[Frame], uid: str, description: str) -> Iterator[Series | SetAside]:
    if len(frames) > 1 and all(frame.path == frames[0].path for frame in frames):
        uid = ""
    if LOCALIZER_NAMES.search(description) and len({abs(frame.normal).argmax() for frame in frames}) > 1:
        yield from (SetAside(frame.path, LOCALIZER) for frame in frames)
        return
    volumes = list(volumes_of(frames))
    largest = max(volumes, key=lambda volume: len(volume.frames))
    if strays := [volume.frames[0] for volume in volumes if _lies_across(volume, largest)]:
        yield from (SetAside(frame.path, LOCALIZER) for frame in strays)
        volumes = list(volumes_of([frame for frame in frames if frame not in strays]))
    yield from (_as_series(volume, uid) for volume in volumes)


def _lies_across(volume: Volume, largest: Volume) -> bool:
    """A reformatted series often begins with one image that shows where its slices were cut."""
    is_lone = len(volume.frames) == 1 and len(largest.frames) > 2
    return is_lone and abs(volume.frames[0].normal @ largest.frames[0].normal) < 0.9


def _as_series(volume: Volume, uid: str) -> Series:
    by_file = sorted(split(volume.frames, lambda frame: frame.path), key=lambda frames: frames[0].path.name)
    indices = tuple(tuple(sorted(frame.index for frame in frames)) for frames in by_file)
    files = tuple(frames[0].path for frames in by_file)
    return Series(files, uid, "_".join(volume.names), indices, volume.fault, patient=volume.frames[0].owner[0])
