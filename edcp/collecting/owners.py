"""Which scan each mask belongs to, by their names. A mask in doubt belongs to none."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from edcp.collecting.names import Named, Words, runs
from edcp.segmenting.left_out import LeftOut

NO_SCAN = "a mask, by its name, but no scan's name fits it"


class Pair(NamedTuple):
    """`scans` are one scan, or the sequences of one case. `kind` is what only the mask's path says, such as `cup`."""

    mask: Named
    scans: tuple[Named, ...]
    kind: Words


def find_owners(masks: list[Named], scans: list[Named], stated: Iterable[str], left_out: LeftOut) -> list[Pair]:
    """The scan's name is in the mask's stem or is one of its folders, and no word of the mask is only of other scans.

    So `truth/B/1.png` is not the mask of `scans/A/1.png` if there is a `scans/B`. The `stated` words are of regions.
    """
    by_name, by_mark = _by_name(scans), defaultdict(set)
    for scan in scans:
        for mark in scan.marks:
            by_mark[mark].add(scan)
    in_every_mask = set.intersection(*(mask.marks for mask in masks))
    harmless = {*stated, *(mark for mark in in_every_mask if isinstance(mark, str) and mark.isdigit())}
    pairs = []
    for mask in masks:
        agreeing = [by_mark[mark] for mark in mask.marks - harmless if mark in by_mark]
        ranks: dict[Named, tuple[bool, int, int]] = {}
        for in_stem, name in [(False, part) for part in mask.parts[:-1]] + [(True, r) for r in runs(mask.parts[-1])]:
            for scan in set.intersection(*sorted([by_name[name], *agreeing], key=len)) if name in by_name else ():
                rank = in_stem, len(name), len(set(scan.folders) & set(mask.folders))
                ranks[scan] = max(rank, ranks.get(scan, rank))
        highest = max(ranks.values(), default=None)
        best = sorted((scan for scan in ranks if ranks[scan] == highest), key=lambda scan: scan.item.path)
        if not best:
            left_out.problem(mask.item.path, NO_SCAN)
        elif best[1:] and not _are_one_case(best):
            left_out.problem(mask.item.path, f"could be the mask of {best[0].item.path} or of {best[1].item.path}")
        else:
            pairs.append(Pair(mask, tuple(best), _kind(mask, best[0])))
    return _without_odd_numbers(pairs, set(stated), left_out)


def _by_name(scans: list[Named]) -> dict[Words, set[Named]]:
    """A scan goes by its stem, by that without its sequence, and by each folder that holds no other case."""
    cases = Counter(folders[:end] for folders, _ in {scan.case for scan in scans} for end in range(len(folders) + 1))
    by_name = defaultdict(set)
    for scan in scans:
        own = (part for end, part in enumerate(scan.parts[:-1], 1) if cases[scan.folders[:end]] == 1)
        for name in filter(None, {scan.parts[-1], scan.case[1], *own}):
            by_name[name].add(scan)
    return by_name


def _are_one_case(scans: list[Named]) -> bool:
    endings = [scan.ending for scan in scans]
    are_channels = endings == [f"{channel:04}" for channel in range(len(scans))]
    are_sequences = len({ending for ending in endings if ending[:1].isalpha()}) == len(scans)
    return len({scan.case for scan in scans}) == 1 and (are_channels or are_sequences)


def _kind(mask: Named, scan: Named) -> Words:
    in_folders = [word for part in mask.parts[:-1] for word in part if word not in scan.marks]
    return tuple(dict.fromkeys([*in_folders, *_only_in_stem(mask, scan)]))


def _only_in_stem(mask: Named, scan: Named) -> Words:
    return tuple(Counter(mask.parts[-1]) - Counter(word for part in scan.parts for word in part))


def _without_odd_numbers(pairs: list[Pair], stated: set[str], left_out: LeftOut) -> list[Pair]:
    """`7_2_mask` may be of a scan `7_2` that is missing. Only a number that most cases have is a rater or a region."""
    numbers = [[word for word in _only_in_stem(pair.mask, pair.scans[0]) if word.isdigit()] for pair in pairs]
    cases = defaultdict(set)
    for pair, own in zip(pairs, numbers, strict=True):
        for number in own:
            cases[number].add(pair.scans)
    half = max(len({pair.scans for pair in pairs}) / 2, 1)
    kept = []
    for pair, own in zip(pairs, numbers, strict=True):
        if all(number in stated or len(cases[number]) > half for number in own):
            kept.append(pair)
        else:
            left_out.problem(pair.mask.item.path, NO_SCAN)
    return kept
