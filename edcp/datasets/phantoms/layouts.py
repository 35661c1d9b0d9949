"""Phantoms as each release would store them, quirks and all, so that they pass through the real readers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edcp.datasets.phantoms import volumes
from edcp.datasets.phantoms.fundus import CAMERAS, eye
from edcp.datasets.sources.catalogue import RELEASES, RIGA_SITES, VPTTA_SITES
from edcp.datasets.sources.source import Phantoms
from edcp.datasets.writing import write_scan
from edcp.files import write_text
from edcp.imaging.scan import Scan
from edcp.parallel import in_parallel

WHOLE_FRAME = 0.4
Files = dict[str, Scan]


@dataclass(frozen=True)
class Subject:
    """The `number`th patient of a domain, from 1."""

    domain: str
    number: int
    size: tuple[int, ...]
    seed: int

    def random(self) -> np.random.Generator:
        """Its own generator, so that a patient stays the same whatever else is generated."""
        return np.random.default_rng([self.seed, self.number, *self.domain.encode()])

    def eye(self, zoom: float = 1) -> tuple[np.ndarray, np.ndarray]:
        site = [*VPTTA_SITES, *RIGA_SITES].index(self.domain)
        return eye(self.random(), self.size, CAMERAS[site % len(CAMERAS)], zoom)


def write_phantoms(
    layout: str, phantoms: Phantoms, root: Path, domains: Sequence[str] | None = None, workers: int | None = None
) -> None:
    release = RELEASES[layout]
    # A BraTS patient is in all four domains at once.
    names = ["brain"] if layout == "brats" else domains or list(release.domains)
    size = phantoms.size or release.phantom_size
    subjects = [Subject(name, number, size, phantoms.seed) for name in names for number in range(1, phantoms.count + 1)]

    def write(subject: Subject) -> list[str]:
        files = MAKERS[layout](subject)
        for name, scan in files.items():
            write_scan(scan, root / name, qform_only=subject.domain == "MR")
        return list(files)

    written = list(in_parallel(write, subjects, "Generating phantoms", workers))
    if layout in ("vptta", "riga"):
        for name in names:
            pairs = [files for subject, files in zip(subjects, written, strict=True) if subject.domain == name]
            _write_lists(root, (VPTTA_SITES | RIGA_SITES)[name], pairs)


def _write_lists(root: Path, site: str, pairs: list[list[str]]) -> None:
    rows = [f"{image},{mask.replace('-1.tif', '.tif')}\n" for image, mask in pairs]
    cut = len(rows) - len(rows) // 5
    lists = {"": rows} if site == VPTTA_SITES["D"] else {"_train": rows[:cut], "_test": rows[cut:]}
    for part, members in lists.items():
        write_text(root / f"{site}{part}.csv", "".join(["image,mask\n", *members]))


def _greys(labels: np.ndarray, background: int, rim: int, cup: int) -> Scan:
    return Scan(np.array([background, rim, cup], np.uint8)[labels])


def _vptta(subject: Subject) -> Files:
    image, labels = subject.eye()
    site, name = VPTTA_SITES[subject.domain], f"{subject.number:04}.png"
    return {f"{site}/image/{name}": Scan(image), f"{site}/mask/{name}": _greys(labels, 255, 128, 0)}


def _riga(subject: Subject) -> Files:
    image, labels = subject.eye()
    name = f"{RIGA_SITES[subject.domain]}/image{subject.number}"
    return {f"RIGA/{name}prime.tif": Scan(image), f"RIGA-mask/{name}-1.tif": _greys(labels, 0, 255, 128)}


def _drishti(subject: Subject) -> Files:
    image, labels = subject.eye(WHOLE_FRAME)
    part, name = ("Test", "Training")[subject.number % 2], f"drishtiGS_{subject.number:03}"
    maps = f"{part}/GT/{name}/SoftMap/{name}"
    return {
        f"{part}/Images/{name}.png": Scan(image),
        f"{maps}_ODsegSoftmap.png": _greys(labels, 0, 255, 255),
        f"{maps}_cupsegSoftmap.png": _greys(labels, 0, 64, 191),
    }


def _refuge(subject: Subject) -> Files:
    image, labels = subject.eye(WHOLE_FRAME)
    name = f"{('gn' if subject.domain == 'B' else 'VT')[subject.number % 2]}{subject.number:04}"
    return {f"Images/{name}.jpg": Scan(image), f"Disc_Cup_Masks/{name}.bmp": _greys(labels, 255, 128, 0)}


def _rim_one(subject: Subject) -> Files:
    image, labels = subject.eye(WHOLE_FRAME)
    pair = np.hstack([image, np.roll(image, image.shape[1] // 20, axis=1)])
    labels = np.hstack([labels, np.zeros_like(labels)])
    name = f"N-{subject.number}-{'RL'[subject.number % 2]}"
    return {
        f"Healthy/Stereo Images/{name}.jpg": Scan(pair),
        f"Healthy/Average_masks/{name}-Disc-Avg.png": _greys(labels, 0, 255, 255),
        f"Healthy/Average_masks/{name}-Cup-Avg.png": _greys(labels, 0, 0, 255),
    }


def _origa(subject: Subject) -> Files:
    image, labels = subject.eye(WHOLE_FRAME)
    return {f"Images/{subject.number:03}.jpg": Scan(image), f"Masks/{subject.number:03}.png": Scan(labels)}


def _brats(subject: Subject) -> Files:
    random = subject.random()
    tissue = volumes.brain(random, subject.size)
    arrays = {name.lower(): volumes.brain_scan(random, tissue, name) for name in volumes.BRAIN_CONTRASTS}
    arrays["seg"] = volumes.BRAIN_LABELS[tissue]
    name = f"BraTS20_Training_{subject.number:03}"
    return {f"{name}/{name}_{kind}.nii.gz": _stored(array, (240, 240, 155), "LPS") for kind, array in arrays.items()}


def _mmwhs(subject: Subject) -> Files:
    random = subject.random()
    axes = "LAS" if subject.domain == "CT" else "PSR"
    tissue = volumes.chest(random, subject.size)
    arrays = {"image": volumes.chest_scan(random, tissue, subject.domain), "label": volumes.CHEST_LABELS[tissue]}
    folder = f"{subject.domain.lower()}_train"
    name = f"{folder}/{folder}_{1000 + subject.number}"
    return {f"{name}_{kind}.nii.gz": _stored(array, (225, 225, 180), axes) for kind, array in arrays.items()}


def _stored(array: np.ndarray, millimetres: tuple[int, ...], axes: str) -> Scan:
    """A volume with RAS axes and the given extent, as a scanner whose axes point to `axes` would store it."""
    from nibabel import orientations

    turn = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), orientations.axcodes2ornt(axes))
    affine = np.diag([*np.divide(millimetres, array.shape), 1]) @ orientations.inv_ornt_aff(turn, array.shape)
    return Scan(orientations.apply_orientation(array, turn), affine)


MAKERS: dict[str, Callable[[Subject], Files]] = {
    "vptta": _vptta,
    "riga": _riga,
    "drishti": _drishti,
    "refuge": _refuge,
    "rim-one": _rim_one,
    "origa": _origa,
    "brats": _brats,
    "mmwhs": _mmwhs,
}
