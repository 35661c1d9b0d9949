"""The table of cases that every reader yields and every later stage reads."""

import csv
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edcp.datasets.manifests.images import FURTHER_CHANNEL, read_image_table, with_siblings
from edcp.datasets.manifests.mask_columns import Mask, RegionFiles, files_of
from edcp.datasets.manifests.patients import as_number, first_of_each_group, identifiers, patient_problems, spelling
from edcp.datasets.manifests.row_problems import row_problem
from edcp.datasets.manifests.table import cell_path, mask_of
from edcp.errors import InputError
from edcp.files import written_whole

ONE_SITE = "site"  # the domain of a manifest that has no such column
FORMULA = r"'*[=+\-@]"


@dataclass(frozen=True)
class Case:
    """One scan and its mask. `digest` stands for the content of both, once they have been checked.

    `identifiers` are a record number or a person's name. They link cases to one patient, and are never written.
    `channels` are the files of the channels after the first, where each has its own.
    Where `regions` have a file each, `mask` is the first of those.
    """

    name: str
    image: Path
    mask: Path
    domain: str
    patient: str
    digest: str = ""
    identifiers: tuple[str, ...] = field(default=(), compare=False, repr=False)
    channels: tuple[Path, ...] = ()
    regions: RegionFiles = ()

    @property
    def whole_mask(self) -> Mask:
        return self.regions or self.mask

    @property
    def images(self) -> tuple[Path, ...]:
        return (self.image, *self.channels)


def read_manifest(path: Path) -> list[Case]:
    cases, problems = parse_manifest(path)
    refuse(path, problems)
    return cases


def parse_manifest(path: Path, channel_names: Sequence[str] | None = None) -> tuple[list[Case], list[str]]:
    """The cases of the rows that can be read, and what is wrong with the others."""
    cases, problems = [], []
    rows, images = read_image_table(path, ["mask"], channel_names)
    domains: dict[str, str] = {}
    for (line, cells), known_as in zip(rows, identifiers([row for _, row in rows]), strict=True):
        row = {column: re.sub(f"^'(?={FORMULA})", "", cell) for column, cell in cells.items()}
        row.setdefault("domain", ONE_SITE)
        if problem := row_problem(row, images):
            problems.append(f"{path}, line {line}: {problem}")
            continue
        image, *channels = (cell_path(row[column], path.parent) for column in images if row.get(column))
        mask = mask_of(row, path.parent)
        regions = () if isinstance(mask, Path) else mask
        name, patient, digest = (row.get(column, "") for column in ("edcp_case", "patient", "edcp_digest"))
        domain = domains.setdefault(spelling(row["domain"]), row["domain"])
        cases.append(Case(name, image, files_of(mask)[0], domain, patient, digest, known_as, tuple(channels), regions))
    if channel_names and len(channel_names) > len(images):
        cases = _with_channels(cases, channel_names, problems)
    if not cases and not problems:
        problems.append(f"{path}: lists no cases")
    problems += [f"{path}, {problem}" for problem in patient_problems(rows)]
    return identified(cases), problems


def write_manifest(cases: list[Case], path: Path) -> None:
    further = [f"{FURTHER_CHANNEL}{at + 1}" for at in range(max((len(case.channels) for case in cases), default=0))]
    with written_whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["image", "mask", "domain", "patient", "edcp_case", "edcp_digest", *further])
        for case in cases:
            image, mask, *channels = (_seen_from(path.parent, file) for file in (case.image, case.mask, *case.channels))
            cells = (image, mask, case.domain, case.patient, case.name, case.digest, *channels)
            writer.writerow(map(as_cell, cells))


def as_cell(text: str) -> str:
    return re.sub(f"^(?={FORMULA})", "'", text)


def identified(cases: list[Case]) -> list[Case]:
    """Fill in missing names and patients. Cases that share a mask show one patient, unless another is stated."""
    names = _unique_names(cases)
    patients = {case.whole_mask: case.patient for case in cases if case.patient}
    own = [case.patient or patients.setdefault(case.whole_mask, name) for case, name in zip(cases, names, strict=True)]
    groups = first_of_each_group(map(_patient_keys, cases, own))
    return [
        replace(case, name=name, patient=own[first]) for case, name, first in zip(cases, names, groups, strict=True)
    ]


def _with_channels(cases: list[Case], names: Sequence[str], problems: list[str]) -> list[Case]:
    """An image that is named as a channel stands for all the files of its case."""
    found, whole = with_siblings([case.image for case in cases], names), []
    for case in cases:
        if isinstance(files := found.get(case.image, case.images), str):
            problems.append(f"{case.image}: {files}")
        else:
            whole.append(replace(case, image=files[0], channels=files[1:]))
    return whole


def _patient_keys(case: Case, patient: str) -> list[Hashable]:
    """Sites may number their patients alike, so 7 and 007 are one person only within a domain."""
    spelled = spelling(patient)
    return [spelled, (as_number(spelled), case.domain), *case.identifiers]


def refuse(subject: object, problems: list[str]) -> None:
    if problems:
        count = f"{len(problems)} problem{'s' * (len(problems) > 1)}"
        raise InputError("\n  ".join([f"{count} in {subject}:", *problems]))


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _unique_names(cases: list[Case]) -> list[str]:
    """The domain and the file's stem; where those clash, the folders that tell them apart, and at last a number."""
    folders = defaultdict(list)
    for case in cases:
        folders[case.domain, stem(case.image)].append(case.image.parent.absolute())
    shared = {key: os.path.commonpath(clashing) for key, clashing in folders.items()}
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for case in cases:
        apart = case.image.parent.absolute().relative_to(shared[case.domain, stem(case.image)]).parts
        name = wanted = case.name or "-".join([case.domain, *apart[-3:], stem(case.image)]).replace("/", "")
        while name in names:
            repeats[wanted] += 1
            name = f"{wanted}-{repeats[wanted] + 1}"
        names[name] = None
    return list(names)


def _seen_from(folder: Path, file: Path) -> str:
    """Files that move with the manifest are relative to it; the user's absolute paths stay absolute."""
    if file.is_absolute() and not file.is_relative_to(folder.absolute()):
        return file.as_posix()
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()
