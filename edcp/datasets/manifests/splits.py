"""Seeded splits by patient into the cases to train on, to tune on and to report."""

import hashlib
import json
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from edcp.datasets.manifests.manifest import Case
from edcp.errors import InputError
from edcp.files import write_text
from edcp.settings import Settings

VERSION = 1
PARTS = ("train", "tune", "report")
Parts = dict[str, list[str]]


class Split(Settings):
    """`train`, `tune` and `report` are fractions of each domain's patients, or else whole numbers of them.

    `fold` moves the tuning patients along those that are not reported. `max_tune` and `max_report` cap the cases that
    are streamed, in every domain or in those named. `published` trains on and reports every case, and tunes on none.
    """

    train: NonNegativeFloat = 0.6
    tune: NonNegativeFloat = 0.15
    report: NonNegativeFloat = 0.25
    seed: int = 0
    fold: NonNegativeInt = 0
    max_tune: PositiveInt | dict[str, PositiveInt] | None = None
    max_report: PositiveInt | dict[str, PositiveInt] | None = None
    published: bool = False

    @model_validator(mode="after")
    def _fractions_or_counts(self) -> Self:
        if not (self.train and self.report):
            raise ValueError("train and report must be above 0")
        if not self.counted and self.train + self.tune + self.report > 1 + 1e-9:
            raise ValueError("train, tune and report must be fractions that add up to at most 1, or all whole numbers")
        return self

    @property
    def counted(self) -> bool:
        return all(float(share).is_integer() for share in (self.train, self.tune, self.report))


def split_cases(cases: list[Case], split: Split) -> dict[str, Parts]:
    """The names of each domain's cases in each part, in the manifest's order. A patient is in one part everywhere."""
    domains: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        domains[case.domain].append(case)
    if split.published:
        return {
            domain: _capped({"train": members, "tune": [], "report": members}, domain, split)
            for domain, members in domains.items()
        }
    part_of = {patient: part for group in _strata(cases) for patient, part in _assign(group, split).items()}
    result = {}
    for domain, members in domains.items():
        parts = {part: [case for case in members if part_of.get(case.patient) == part] for part in PARTS}
        _require_enough(parts, members, split)
        result[domain] = _capped(parts, domain, split)
    return result


def write_split(parts: Parts, path: Path) -> None:
    write_text(path, json.dumps({"version": VERSION, **parts}, indent=1) + "\n")


def read_split(path: Path) -> Parts:
    stored = json.loads(path.read_text(encoding="utf-8"))
    if stored["version"] > VERSION:
        raise InputError(f"{path}: split version {stored['version']} is newer than this edcp reads ({VERSION})")
    return {part: stored[part] for part in PARTS}


def _rank(name: str, seed: int) -> bytes:
    """A place in the shuffle that depends on no other patient, so a new one moves only those next to a cut."""
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def _strata(cases: list[Case]) -> list[list[str]]:
    """Patients, grouped by the smallest domain that they are in, so that small domains get their share."""
    visits = {(case.patient, case.domain) for case in cases}
    sizes = Counter(domain for _, domain in visits)
    homes: dict[str, str] = {}
    for patient, domain in sorted(visits, key=lambda visit: (sizes[visit[1]], visit[1])):
        homes.setdefault(patient, domain)
    return [[patient for patient, home in homes.items() if home == domain] for domain in sizes]


def _counts(patients: int, split: Split) -> tuple[int, int, int]:
    if split.counted:
        return int(split.train), int(split.tune), int(split.report)
    used = max(round(patients * (split.train + split.tune + split.report)), min(patients, 3))
    tune = max(round(patients * split.tune), 1) if split.tune else 0
    report = max(min(round(patients * split.report), used - tune - 1), 1)
    tune = max(min(tune, used - report - 1), 0)
    return max(used - tune - report, 0), tune, report


def _assign(patients: list[str], split: Split) -> dict[str, str]:
    train, tune, report = _counts(len(patients), split)
    order = sorted(patients, key=lambda patient: _rank(patient, split.seed))
    others = order[report : report + tune + train]
    return dict.fromkeys(order[:report], "report") | {
        patient: "tune" if (place - split.fold * tune) % len(others) < tune else "train"
        for place, patient in enumerate(others)
    }


def _require_enough(parts: dict[str, list[Case]], members: list[Case], split: Split) -> None:
    for part, cases in parts.items():
        share = getattr(split, part)
        if len({case.patient for case in cases}) < (share if split.counted else share > 0):
            raise InputError(
                f"domain {members[0].domain} has {len({case.patient for case in members})} patients, too few to split "
                f"into train {split.train:g}, tune {split.tune:g} and report {split.report:g}"
            )


def _capped(parts: dict[str, list[Case]], domain: str, split: Split) -> Parts:
    result = {}
    for part, cap in zip(PARTS, (None, split.max_tune, split.max_report), strict=True):
        kept = set(_in_turns(parts[part], split.seed)[: cap.get(domain) if isinstance(cap, dict) else cap])
        result[part] = [case.name for case in parts[part] if case in kept]
    return result


def _in_turns(cases: list[Case], seed: int) -> list[Case]:
    """A case of each patient, then a second of each, and so on, so that a cap does not keep just one video's frames.

    The order is not the split's own, so that it is a fair sample; it is by patient, so that it is alike in all domains.
    """
    turns: dict[str, count] = defaultdict(count)
    order = sorted(cases, key=lambda case: (_rank(f"cap:{case.patient}", seed), _rank(case.name, seed)))
    return sorted(order, key=lambda case: next(turns[case.patient]))
