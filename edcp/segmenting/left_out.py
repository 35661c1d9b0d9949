"""The files of a call that were not segmented or scored, each with the reason."""

import sys
from collections import Counter
from pathlib import Path
from threading import Lock
from typing import NamedTuple

LINES_FOR_A_REASON = 10
REASONS_SHOWN = 6


class Omission(NamedTuple):
    """It `is_problem` if a scan, or what may be one, has no mask or no score because of it."""

    path: str
    reason: str
    is_problem: bool

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class LeftOut:
    """Problems are told at once, but only the first few of each reason, so that none drowns the others."""

    def __init__(self) -> None:
        self.omissions: dict[Omission, None] = {}
        self.taken: set[str] = set()  # the paths of the call's inputs, whatever becomes of them
        self.of_other_parts: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._lock = Lock()

    @property
    def problems(self) -> list[str]:
        return [str(omission) for omission in self.omissions if omission.is_problem]

    def add(self, path: Path, reason: object, is_problem: bool) -> None:
        omission = Omission(str(path), str(reason).removeprefix(f"{path}: "), is_problem)
        with self._lock:
            if is_problem and omission not in self.omissions:
                self._counts[omission.reason] += 1
                if self._counts[omission.reason] <= LINES_FOR_A_REASON:
                    print(f"skipped {omission}", file=sys.stderr, flush=True)
            self.omissions[omission] = None

    def note(self, path: Path, reason: str) -> None:
        self.add(path, reason, False)

    def problem(self, path: Path, reason: object) -> None:
        self.add(path, reason, True)

    def overview(self) -> list[str]:
        """Lines for all that was not told at once."""
        lines = [
            f"skipped {count - LINES_FOR_A_REASON} more: {reason}"
            for reason, count in self._counts.items()
            if count > LINES_FOR_A_REASON
        ]
        notes: dict[str, list[str]] = {}
        for omission in self.omissions:
            if not omission.is_problem:
                notes.setdefault(omission.reason, []).append(omission.path)
        for reason, (first, *others) in sorted(notes.items(), key=lambda note: -len(note[1]))[:REASONS_SHOWN]:
            lines.append(f"left out {first}{f' and {len(others)} more' if others else ''}: {reason}")
        return lines
