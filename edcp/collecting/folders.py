"""The rows of a manifest, from folders in any layout whose names pair scans and masks."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edcp.collecting.columns import ALSO_CALLED, mask_columns
from edcp.collecting.names import Named, chunks_of, without_roles
from edcp.collecting.owners import find_owners
from edcp.collecting.rows import Row
from edcp.errors import InputError
from edcp.segmenting.inputs import Input, absolute, find_inputs
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.outputs import Outputs
from edcp.segmenting.sequences import with_channels_joined
from edcp.tasks import Task

SHARED_FOLDER = "a manifest needs each DICOM series in one folder of its own"


@dataclass(frozen=True)
class Hints:
    """What the user says where names do not: the masks' `folder`, a `word` of theirs, or one for each of `regions`."""

    folder: Path | None = None
    word: str | None = None
    regions: dict[str, str] = field(default_factory=dict)

    @property
    def words(self) -> list[str]:
        return [*filter(None, [self.word]), *self.regions.values()]

    def wants(self, mask: Named) -> bool:
        return (not self.word or mask.has(self.word)) and (
            not self.regions or any(map(mask.has, self.regions.values()))
        )


def rows_of_folders(given: Sequence[Path], hints: Hints, task: Task | None, left_out: LeftOut) -> list[Row]:
    roots = [absolute(path) for path in (*given, hints.folder) if path]
    base, regions = Path(os.path.commonpath(roots)), list(task.regions) if task else []
    files = [Named(item, base) for item in _listable(roots, left_out)]
    is_mask = _roles(files, hints, regions or list(ALSO_CALLED))
    masks = []
    for mask in filter(is_mask.get, files):
        if hints.wants(mask):
            masks.append(mask)
        else:
            left_out.note(mask.item.path, "a mask of another kind than was asked for")
    items = [file.item for file in files if not is_mask[file]]
    items = with_channels_joined(items, task.preprocessing.channel_names if task else (), left_out)
    scans = [Named(item, base) for item in items]
    stated = [word for text in hints.words for word in without_roles(chunks_of(text))]
    if not (pairs := find_owners(masks, scans, stated, left_out) if masks and scans else []):
        refusal = (
            f"none of the {len(scans)} scans pairs with any of the {len(masks)} masks in {', '.join(map(str, given))}. "
            "A mask's name or folder must hold its scan's name. Say which files are masks with --masks FOLDER, "
            "--mask-word WORD or --region NAME=WORD"
        )
        raise InputError("\n".join([refusal, *left_out.overview()]))
    found: dict[Named, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for pair, column in zip(pairs, columns := mask_columns(pairs, hints.regions, regions), strict=True):
        for scan in pair.scans:
            found[scan][column].append(pair.mask.item.path)
    if unused := [word for name, word in hints.regions.items() if f"mask_{name}" not in columns]:
        raise InputError(f"no scan has a mask with the word {unused[0]!r} in its name or folders")
    needed = [column for column in dict.fromkeys(columns) if not regions or column.removeprefix("mask_") in regions]
    together = {scan: pair.scans for pair in pairs for scan in pair.scans}
    sites = _sites(roots[: len(given)], list(together))
    return [
        row
        for scan in scans
        if _is_paired(scan, found[scan], needed, left_out)
        for row in _row(scan, together[scan], found[scan], sites)
    ]


def _listable(roots: list[Path], left_out: LeftOut) -> Iterator[Input]:
    outputs = Outputs()
    items = find_inputs(roots, lambda file: "edcp wrote it" * outputs.is_untouched(file), left_out)
    held = Counter(path for item in items if item.series for path in {item.path, item.files[0].parent})
    for item in items:
        if item.series and (held[item.path] > 1 or len({file.parent for file in item.files}) > 1):
            left_out.problem(item.path, SHARED_FOLDER)
        else:
            yield item


def _roles(files: list[Named], hints: Hints, regions: list[str]) -> dict[Named, bool]:
    """Whether each file is a mask."""
    if hints.folder:
        return {file: file.item.path.is_relative_to(absolute(hints.folder)) for file in files}
    chunks = [{chunk for part in file.chunks for chunk in part} for file in files]
    everywhere = set.intersection(*chunks) if files else set()
    stated, usual = ([word for word in some if not all(f.has(word) for f in files)] for some in (hints.words, regions))
    roles = {file: any(map(file.has, stated)) or file.is_mask(everywhere) for file in files}
    return {file: any(map(file.has, usual)) if role is None else role for file, role in roles.items()}


def _is_paired(scan: Named, masks: dict[str, list[Path]], needed: list[str], left_out: LeftOut) -> bool:
    if not masks:
        left_out.note(scan.item.path, "no mask")
    elif several := next((files for files in masks.values() if files[1:]), None):
        left_out.problem(scan.item.path, f"both {several[0]} and {several[1]} could be its mask")
    elif missing := [column for column in needed if column not in masks]:
        left_out.problem(scan.item.path, f"no file for {', '.join(missing)}")
    else:
        return True
    return False


def _sites(roots: list[Path], scans: list[Named]) -> dict[Path, str]:
    """Where the scans come from several of the given folders, each is a domain, named by what tells it apart."""
    used = [root for root in dict.fromkeys(roots) if any(scan.item.path.is_relative_to(root) for scan in scans)]
    everywhere = set.intersection(*(set(root.parts) for root in used))
    names = {root: "-".join(part for part in root.parts if part not in everywhere) or root.name for root in used}
    return {root: re.sub(r"[^\w .-]", "_", name)[-48:].lstrip(" .-") for root, name in names.items() if used[1:]}


def _row(scan: Named, case: tuple[Named, ...], masks: dict[str, list[Path]], sites: dict[Path, str]) -> Iterator[Row]:
    """Numbered files of one case are its channels. Its sequences are a domain each, unless the task has joined them."""
    are_channels = scan.ending.isdigit()
    if are_channels and scan is not case[0]:
        return
    items = [each.item for each in case] if are_channels else [scan.item, *scan.item.channels]
    site = next((name for root, name in sites.items() if scan.item.path.is_relative_to(root)), "")
    domain = "-".join(filter(None, [site, scan.ending if case[1:] and not are_channels else ""]))
    person = scan.item.series.patient if scan.item.series else ""
    files = {column: file for column, (file,) in sorted(masks.items())}
    yield Row(tuple(item.path for item in items), files, domain, person=person)
