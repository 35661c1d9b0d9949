"""Cases that are not as distinct as they are listed, and would leak across a split."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace

from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.mask_columns import files_of


def duplicate_problems(cases: Iterable[Case], pixels: dict[str, str]) -> list[str]:
    """One mask may serve several domains of one patient, as in BraTS. An image may appear only once."""
    problems = []
    first: dict[object, Case] = {}
    for case in cases:
        image, mask = os.path.realpath(case.image), tuple(map(os.path.realpath, files_of(case.whole_mask)))
        if own := [file for file in case.images if os.path.realpath(file) in mask]:
            problems.append(f"{own[0]}: is given as its own mask")
        elif again := [
            file for file in case.channels if first.setdefault(("image", os.path.realpath(file)), case) is not case
        ]:
            problems.append(f"{again[0]}: duplicate, listed more than once")
        elif first.setdefault(("image", image), case) is not case:
            problems.append(f"{case.image}: duplicate, listed more than once")
        elif (other := first.setdefault(("pixels", pixels.get(case.name, image)), case)) is not case:
            problems.append(f"{case.image}: duplicate, with the same pixels as {other.image}")
        elif (other := first.setdefault(("mask", mask, case.domain), case)) is not case:
            problems.append(f"{case.mask}: duplicate, the mask of both {other.image} and {case.image}")
        elif (other := first.setdefault(("mask", mask), case)).patient != case.patient:
            problems.append(f"{case.mask}: duplicate, the mask of the patients {other.patient} and {case.patient}")
    return problems


def with_twins_joined(cases: list[Case], pixels: dict[str, str]) -> list[Case]:
    """A published set is not the user's to mend, so its copies of one image stay, as one patient."""
    joined: dict[str, str] = {}

    def patient(name: str) -> str:
        while name in joined:
            name = joined[name]
        return name

    first: dict[str, Case] = {}
    for case in cases:
        twin = first.setdefault(pixels[case.name], case)
        if patient(twin.patient) != patient(case.patient):
            joined[patient(case.patient)] = patient(twin.patient)
            print(f"{case.name} has the same pixels as {twin.name}: they count as one patient", file=sys.stderr)
    return [replace(case, patient=patient(case.patient)) for case in cases]
