"""One call as several parts, which may run at once on machines that share the output folder.

Every part lists all inputs. The folder's record numbers them as it first sees them, and that number gives the part.
So no input is in two parts, even if files arrive between their starts.
"""

import re
from pathlib import Path
from typing import NamedTuple, Self

from edcp.errors import InputError


class Part(NamedTuple):
    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"--part {text}: write I/N, where I runs from 1 to N, as in sbatch --array=1-N")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @property
    def is_whole(self) -> bool:
        return self.total == 1

    def includes(self, place: int) -> bool:
        """Inputs are dealt out in turn, from place 1."""
        return (place - self.number) % self.total == 0

    def own(self, state: Path) -> Path:
        """The file in which this part keeps what it learns."""
        return state if self.is_whole else state.with_stem(f"{state.stem}.part-{self.number}-of-{self.total}")


WHOLE = Part()
