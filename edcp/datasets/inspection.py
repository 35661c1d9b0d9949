"""Decoding each file of a set of cases once, to find its problems and write the masks that need converting."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from edcp.datasets.manifests.encodings import canonical_mask
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.mask_columns import Mask, files_of
from edcp.datasets.manifests.regions import read_labels, read_region
from edcp.datasets.readers.entry import Entry
from edcp.datasets.writing import write_scan
from edcp.imaging.channels import stacked
from edcp.imaging.masks import covered, on_grid, uncropped
from edcp.imaging.preprocess import require_layout
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.scan import Scan
from edcp.imaging.single_slice import for_layout
from edcp.parallel import in_parallel
from edcp.tasks import Task


@dataclass
class Findings:
    """`cases` and `pixels` (a digest of each image) go by the case's name; `regions` are those that some mask shows."""

    problems: list[str] = field(default_factory=list)
    cases: dict[str, Case] = field(default_factory=dict)
    pixels: dict[str, str] = field(default_factory=dict)
    regions: set[str] = field(default_factory=set)

    @contextmanager
    def noting(self, path: Path, *others: Path) -> Iterator[None]:
        """Note what is wrong with a file and carry on. Decoders name the file themselves."""
        try:
            yield
        except ValueError as error:
            self.problems.append(
                str(error)
                if str(error).startswith(tuple(f"{each}: " for each in (path, *others)))
                else f"{path}: {error}"
            )


def inspect(entries: list[Entry], task: Task | None, folder: Path | None, workers: int | None) -> Findings:
    """Decode each file once, on several threads. The cases come back in order, with digests and canonical masks."""
    by_mask: dict[tuple[Mask, str | None], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_mask[entry.case.whole_mask, entry.encoding].append(entry)
    total = Findings(cases={entry.case.name: entry.case for entry in entries})
    for found in in_parallel(lambda group: _inspect_group(group, task, folder), by_mask.values(), "Checking", workers):
        total.problems += found.problems
        total.cases |= found.cases
        total.pixels |= found.pixels
        total.regions |= found.regions
    if task and entries and not total.problems:
        total.problems = [f"no mask shows the region {name}" for name in task.regions if name not in total.regions]
    return total


def _inspect_group(entries: list[Entry], task: Task | None, folder: Path | None) -> Findings:
    """The cases that share one mask."""
    findings = Findings()
    first = entries[0]
    layout = task.preprocessing.layout if task else "volume"
    stored, mask_path, mask_digest = None, first.case.mask, ""

    @lru_cache(maxsize=1)
    def scan_of(entry: Entry) -> Scan:
        return entry.view(read_scan(entry.case.image)) if entry.view else read_scan(entry.case.image)

    with findings.noting(*files_of(first.case.whole_mask), first.case.image):
        is_as_saved = first.read_values is read_mask and not first.case.regions
        stored = _joined_regions(first, scan_of(first), task) if first.case.regions else first.read_values(mask_path)
        if stored.may_be_cropped:
            stored, is_as_saved = uncropped(stored, scan_of(first)), False
        if task:
            mask = stored if first.case.regions else canonical_mask(stored, first.encoding, task)
            mask_digest = _digest(mask)
            findings.regions = {name for name, labels in task.regions.items() if covered(mask.array, labels).any()}
            if folder and not (is_as_saved and np.array_equal(mask.array, stored.array)):
                mask_path = _write_converted(mask, folder / "masks", first.case)
    for entry in entries:
        case = entry.case
        with findings.noting(*case.images):
            whole = for_layout(scan := scan_of(entry), layout)
            whole = stacked([whole, *(for_layout(read_scan(file), layout) for file in case.channels)], case.images)
            findings.pixels[case.name] = pixels = _digest(whole if case.channels else scan)
            if task:
                require_layout(whole, task.preprocessing)
            if stored:
                on_grid(stored, scan)
            image = _write_converted(scan, folder / "images", case) if folder and entry.view else case.image
            place = None if scan.affine is None else (scan.affine.tolist(), scan.unit)
            digest = hashlib.sha256(f"{pixels} {mask_digest} {place}".encode()).hexdigest()[:32]
            regions = case.regions if mask_path == case.mask else ()
            findings.cases[case.name] = replace(case, image=image, mask=mask_path, digest=digest, regions=regions)
    findings.problems = list(dict.fromkeys(findings.problems))
    return findings


def _joined_regions(entry: Entry, scan: Scan, task: Task | None) -> Scan:
    """One mask on the scan's grid. With no task to give labels, the files are only read."""
    if task:
        labels = read_labels(entry.case.regions, scan, entry.encoding, task)
    else:
        for _, file in entry.case.regions:
            labels = read_region(file, scan, entry.encoding)
    return Scan(labels, scan.affine, scan.unit, header=scan.header, is_flat=scan.is_flat)


def _digest(scan: Scan) -> str:
    digest = hashlib.sha256(f"{scan.array.shape} {scan.array.dtype}".encode())
    digest.update(scan.array.ravel(order="F" if scan.is_volume else "C").data)
    return digest.hexdigest()


def _write_converted(scan: Scan, folder: Path, case: Case) -> Path:
    path = folder / f"{Path(case.name).name}{'.nii.gz' if scan.is_volume else '.png'}"
    write_scan(scan, path)
    return path
