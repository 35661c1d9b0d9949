"""The method with which an output folder was begun, so that a new default never mixes into it."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from edcp.adaptation.catalogue import method_names
from edcp.errors import InputError, blamed_on
from edcp.segmenting.ledger import LEDGER, PATIENCE

ROWS = """
    SELECT DISTINCT json_extract(entry, '$.row.method') AS method, json_extract(entry, '$.row.options')
    FROM (SELECT entry FROM entries UNION ALL SELECT entry FROM waiting) WHERE method IS NOT NULL
"""


def own_method(folder: Path) -> tuple[str, list[str]] | None:
    """Its name and its options as NAME=VALUE. Nothing, if the folder has no mask yet."""
    if not (path := folder / LEDGER).is_file():
        return None
    with blamed_on(path), closing(sqlite3.connect(path, timeout=PATIENCE)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        found = database.execute(ROWS).fetchall() if version else []
    if not found:
        return None
    # A folder's record may come from anyone, so it never chooses code to import.
    if found[1:] or found[0][0] not in method_names():
        named = ", ".join(sorted(" ".join(filter(None, each)) for each in found))
        raise InputError(
            f"{folder} holds masks made with {named}: say with --method which to use, or choose another folder"
        )
    method, options = found[0]
    return method, re.split(r" (?=\w+=)", options) if options else []
