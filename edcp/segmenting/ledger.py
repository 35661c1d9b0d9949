"""What an output folder holds: which input each file came from, and its row of the summary."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edcp.errors import InputError

VERSION = 1


@dataclass
class Entry:
    """An input's claim to a name. `digests` has one item for each kind of file that was finished."""

    key: str
    name: str
    fingerprint: list[int] = field(default_factory=list)
    made_by: str = ""
    digests: dict[str, str] = field(default_factory=dict)
    row: dict[str, Any] = field(default_factory=dict)
    scored_against: list[Any] = field(default_factory=list)


class Ledger:
    """An SQLite file, so that a change is whole or absent and costs the same in a folder of any size.

    A mask counts as done only once the adaptation that it caused is saved too. So entries first wait under the digest
    of the coming state file; after a crash, `confirm` keeps them only if that file did arrive.
    """

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        try:
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}") from error
        if version > VERSION:
            raise InputError(f"{path} is of version {version}: upgrade edcp to add to this folder")
        self._database.executescript(f"""
            CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, entry TEXT);
            CREATE TABLE IF NOT EXISTS waiting (state TEXT, key TEXT, entry TEXT);
            CREATE TABLE IF NOT EXISTS summaries (digest TEXT PRIMARY KEY);
            PRAGMA user_version = {VERSION};
        """)

    def close(self) -> None:
        self._database.close()

    def __iter__(self) -> Iterator[Entry]:
        for (entry,) in self._database.execute("SELECT entry FROM entries ORDER BY rowid"):
            yield Entry(**json.loads(entry))

    def get(self, key: str) -> Entry | None:
        found = self._database.execute("SELECT entry FROM entries WHERE key = ?", [json.dumps(key)]).fetchone()
        return found and Entry(**json.loads(found[0]))

    def put(self, entries: Iterable[Entry]) -> None:
        with self._database:
            self._database.executemany(
                "INSERT INTO entries VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET entry = excluded.entry",
                map(_columns, entries),
            )

    def put_waiting(self, entries: Iterable[Entry], state_digest: str) -> None:
        with self._database:
            rows = ((state_digest, *_columns(entry)) for entry in entries)
            self._database.executemany("INSERT INTO waiting VALUES (?, ?, ?)", rows)

    def confirm(self, state_digest: str) -> None:
        with self._database:
            arrived = self._database.execute("SELECT entry, key FROM waiting WHERE state = ?", [state_digest])
            self._database.executemany("UPDATE entries SET entry = ? WHERE key = ?", arrived.fetchall())
            self._database.execute("DELETE FROM waiting")

    def note_summary(self, digest: str) -> None:
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO summaries VALUES (?)", [digest])

    def wrote_summary(self, digest: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM summaries WHERE digest = ?", [digest]).fetchone())


def _columns(entry: Entry) -> tuple[str, str]:
    # As JSON, a file name in any encoding is plain ASCII.
    return json.dumps(entry.key), json.dumps(asdict(entry))
