"""The method with which an output folder was begun, so that a new default never mixes into it."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from edcp.adaptation.catalogue import method_names
from edcp.errors import InputError, blamed_on
from edcp.segmenting.ledger import LEDGER, PATIENCE

ENTRIES = "SELECT entry FROM entries UNION ALL SELECT entry FROM waiting"


def own_method(folder: Path) -> tuple[str, list[str]] | None:
    """Its name and its options as NAME=VALUE. Nothing, if the folder has no mask yet."""
    if not (path := folder / LEDGER).is_file():
        return None
    with blamed_on(path), closing(sqlite3.connect(path, timeout=PATIENCE)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        # Not with SQLite's own JSON functions, which refuse the NaN of a measure that is unknown.
        rows = (json.loads(entry)["row"] for (entry,) in (database.execute(ENTRIES) if version else []))
        found = list({(row["method"], row.get("options")) for row in rows if "method" in row})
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
