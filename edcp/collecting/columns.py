"""Which column each mask goes in: `mask`, or that of its region."""

from collections import Counter
from collections.abc import Sequence

from edcp.collecting.names import Words, chunks_of, without_roles
from edcp.collecting.owners import Pair
from edcp.errors import InputError

ALSO_CALLED = {"disc": ["disk", "od"], "cup": ["oc"]}
ADVICE = "say which is which with --region NAME=WORD, or choose one kind with --mask-word WORD"


def mask_columns(pairs: list[Pair], stated: dict[str, str], regions: Sequence[str]) -> list[str]:
    """`stated` has a word for each region. Without it, masks are of regions where a scan has several kinds."""
    if stated:
        longest_first = sorted(stated, key=lambda name: -len(stated[name]))
        return [next(f"mask_{name}" for name in longest_first if pair.mask.has(stated[name])) for pair in pairs]
    if max(Counter(scans for scans, _ in {(pair.scans, pair.kind) for pair in pairs}).values()) == 1:
        return ["mask"] * len(pairs)
    examples = {pair.kind: pair.mask.item.path for pair in reversed(pairs)}
    shared = set.intersection(*map(set, examples))
    names = {kind: _region(kind, shared, regions or list(ALSO_CALLED)) for kind in examples}
    if not all(names.values()) or not set(regions) <= set(names.values()):
        wanted = f" for the regions {', '.join(regions)}" if regions else ""
        shown = "".join(f"\n  {path}" for path in sorted(examples.values())[:8])
        raise InputError(
            f"a scan has several kinds of mask, which their names do not explain{wanted}; {ADVICE}:{shown}"
        )
    return [f"mask_{names[pair.kind]}" for pair in pairs]


def _region(kind: Words, shared: set[str], regions: Sequence[str]) -> str:
    """The task's name for it, or else its own words."""
    own = tuple(word for word in kind if word not in shared)
    for name in regions:
        if without_roles(chunks_of(name)) in (own, kind):
            return name
    known = [name for name in regions if name in ALSO_CALLED and {name, *ALSO_CALLED[name]} & set(own)]
    return known[0] if len(known) == 1 else "_".join(kind if "".join(own).isdigit() else own)
