"""Writing the page. It is its own store of cards, one to a line, so no picture of a scan lies anywhere else."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from edcp.errors import InputError, WriteError
from edcp.files import file_digest, written_whole
from edcp.imaging.write import COLOURS
from edcp.progress import progress
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.review.artist import Artist
from edcp.segmenting.review.listing import Listed, listed, mean_dice, name_for
from edcp.segmenting.summary import why_stale

PAGE = "review.html"
CARD = re.compile(r'<script type="application/json" id="(\w+)" data-allowance="(\d+)">')


def require_own_page(folder: OutputFolder) -> None:
    if (path := folder.path / PAGE).exists() and not folder.overwrite and not _is_ours(folder, path):
        raise InputError(f"{path} is not as edcp wrote it; move it, or pass --overwrite to replace it")


def _is_ours(folder: OutputFolder, path: Path) -> bool:
    return path.is_file() and folder.ledger.wrote_table(file_digest(path))


@contextmanager
def page_written(folder: OutputFolder, artist: Artist | None) -> Iterator[None]:
    """Write the page after the block. With no `artist`, one that is there is kept true, but gains no picture."""
    is_ours = _is_ours(folder, path := folder.path / PAGE)
    if artist and not is_ours:
        require_own_page(folder)
    try:
        yield
    except BaseException:
        if is_ours:
            with suppress(WriteError):
                _write(folder, path, is_ours, None)
        raise
    if artist or is_ours:
        _write(folder, path, is_ours, artist)


def _write(folder: OutputFolder, path: Path, is_ours: bool, artist: Artist | None) -> None:
    cases = listed(folder, why_stale(folder))
    lacking = {case.card: case for case in cases}
    stopped = None
    with written_whole(path) as partial:
        with partial.open("w", encoding="utf-8") as file:
            file.write(_head(folder, cases))
            for line, card, allowance in _cards_in(path) if is_ours else ():
                if (case := lacking.get(card)) and (allowance == case.allowance or not _can_draw(artist, case)):
                    file.write(line)
                    del lacking[card]
            try:
                file.writelines(_new_cards(list(lacking.values()), artist) if artist and lacking else ())
            except KeyboardInterrupt as interrupt:  # what was drawn is kept for the next call
                stopped = interrupt
        folder.ledger.note_table(file_digest(partial))
    if stopped:
        raise stopped


def _can_draw(artist: Artist | None, case: Listed) -> bool:
    return artist is not None and artist.has_model_of(case) and not case.stale


def _head(folder: OutputFolder, cases: list[Listed]) -> str:
    columns = list(dict.fromkeys(column for case in cases for column in case.entry.row))
    listing = {
        "folder": folder.path.name,
        "store": name_for(str(folder.path)),
        "colours": [f"rgb{colour}" for colour in COLOURS],
        "problems": sum(omission.is_problem for omission in folder.ledger.omissions()),
        "columns": ["name", "mean_dice", *columns, "stale", "review_id", "card"],
        "rows": [
            [entry.name, *map(_plain, [mean_dice(entry.row), *map(entry.row.get, columns)]), stale, mask, card]
            for entry, stale, mask, card, _ in cases
        ],
    }
    template, style, *scripts = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "cases.js", "decisions.js", "viewer.js", "list.js")
    )
    return template.format(style=style, listing=_json(listing), script="\n".join(scripts))


def _cards_in(path: Path) -> Iterator[tuple[str, str, int]]:
    with path.open(encoding="utf-8") as file:
        yield from ((line, found[1], int(found[2])) for line in file if (found := CARD.match(line)))


def _new_cards(cases: list[Listed], artist: Artist) -> Iterator[str]:
    """One that tells of a problem has no allowance, so that the next call tries again."""
    for card, case in zip(progress(artist.cards(cases), "Drawing", len(cases)), cases, strict=True):
        allowance = "" if "problem" in card else f' data-allowance="{case.allowance}"'
        yield f'<script type="application/json" id="{case.card}"{allowance}>{_json(card)}</script>\n'


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value


def _json(value: object) -> str:
    """With no `<`, no name can end the element that it stands in."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
