"""What the words of a file's path say: whether it is a scan or a mask, and of which case."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from edcp.imaging.channels import SYNONYMS
from edcp.segmenting.folder import folded
from edcp.segmenting.inputs import Input

Words = tuple[str, ...]

MASKS = "segmentation|seg|mask|labelmap|label|annotation|softmap|groundtruth|truth|manual"
# What is left of a word stays part of the name: the `od` of ODsegSoftmap, the `tr` of labelsTr, the 7 of img7.
MASK_WORD = re.compile(rf"(.*?)(?:(?:{MASKS})s?)+(tr|ts|\d*)|()gt(\d*)")
SCAN_WORD = re.compile(r"()(?:(?:image|img|scan|volume|photo|picture)s?|imaging|dicom)(tr|ts|\d*)")
SEQUENCES = {"ct", "mr", "mri", "pet", "adc", "dwi"}.union(*SYNONYMS)
CHANNEL_NUMBER = re.compile(r"0\d{3}")


class Named:
    """A file or series, with the parts of its path below `base`: its folders, and then its stem."""

    def __init__(self, item: Input, base: Path) -> None:
        self.item = item
        self.folders = item.place.parent.relative_to(base).parts if item.place != base else ()
        self.chunks = [chunks_of(part) for part in (*self.folders, item.name.rpartition("/")[2])]
        self.parts = [without_roles(chunks) for chunks in self.chunks]

    @cached_property
    def ending(self) -> str:
        """The sequence or channel that ends its stem, if any."""
        last = "".join(self.chunks[-1][-1:])
        return last if last in SEQUENCES or (CHANNEL_NUMBER.fullmatch(last) and self.chunks[-1][1:]) else ""

    @cached_property
    def case(self) -> tuple[Words, Words]:
        """What the sequences or channels of one case share."""
        return self.folders, without_roles(self.chunks[-1][: -1 if self.ending else None])

    @cached_property
    def marks(self) -> set[str | Words]:
        """Its words, and its folders as wholes."""
        return {*(word for part in self.parts for word in part), *filter(None, self.parts[:-1])}

    def has(self, text: str) -> bool:
        chunks = chunks_of(text)
        return any(chunks in runs(part) for part in self.chunks) or any(
            _words(chunks) in runs(part) for part in self.parts
        )

    def is_mask(self, everywhere: set[str]) -> bool | None:
        """By its stem, or else its innermost folder that tells. Words that are in every path tell nothing."""
        *folders, stem = ([chunk for chunk in chunks if chunk not in everywhere] for chunks in self.chunks)
        if any(map(MASK_WORD.fullmatch, stem)):
            return True
        for folder in reversed(folders):
            is_of_masks, is_of_scans = (any(map(role.fullmatch, folder)) for role in (MASK_WORD, SCAN_WORD))
            if is_of_masks != is_of_scans:
                return is_of_masks
        return None


def chunks_of(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", re.sub("ground.truth", "truth", folded(text))))


def without_roles(chunks: Sequence[str]) -> Words:
    found = ((chunk, MASK_WORD.fullmatch(chunk) or SCAN_WORD.fullmatch(chunk)) for chunk in chunks)
    return _words([" ".join(match.groups("")) if match else chunk for chunk, match in found])


def runs(words: Words) -> Iterator[Words]:
    return (words[start:stop] for start in range(len(words)) for stop in range(start + 1, len(words) + 1))


def _words(chunks: Sequence[str]) -> Words:
    return tuple(re.findall(r"\d+|[^\d ]+", " ".join(chunks)))
