"""The one record of an output folder: which input each file came from, its row of the summary, and what is left out."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edcp.errors import InputError
from edcp.files import writing
from edcp.segmenting.left_out import Omission

VERSION = 3
LEDGER = ".edcp.sqlite"
PATIENCE = 3600  # seconds to wait while another part of the call uses the file
# Version 1 had no marks in its files, and kept their names and digests in this log. They are now the table `unmarked`.
OLD_LOG = ".edcp.written"
TABLES = f"""
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, entry TEXT);
    CREATE TABLE IF NOT EXISTS waiting (state TEXT, key TEXT, entry TEXT);
    CREATE TABLE IF NOT EXISTS summaries (digest TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS unmarked (file TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS overwriting (call TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS left_out (omission TEXT);
    PRAGMA user_version = {VERSION};
"""


@dataclass
class Entry:
    """An input's claim to a name. `digests` has one item for each kind of file that was finished.

    `fingerprint` is that of the input's `files` when it was segmented, and `mask_fingerprint` that of its mask. A call
    that sets out to segment it makes it `pending`, so that its mask may be newer than the rest of the entry.
    `maps` are the regions whose probability maps may lie beside the mask.
    """

    key: str
    name: str
    fingerprint: list[int] = field(default_factory=list)
    made_by: str = ""
    digests: dict[str, str] = field(default_factory=dict)
    row: dict[str, Any] = field(default_factory=dict)
    scored_against: list[Any] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    mask_fingerprint: list[int] = field(default_factory=list)
    pending: bool = False
    maps: list[str] = field(default_factory=list)
    assessment: dict[str, Any] = field(default_factory=dict)  # as it was before any calibration


class Ledger:
    """An SQLite file, so that a change is whole or absent and costs the same in a folder of any size.

    A mask counts as done only once the adaptation that it caused is saved too. So entries first wait under the digest
    of the coming state file; after a crash, `confirm` keeps them only if that file did arrive.
    Text is stored as JSON, in which a file name of any encoding is plain ASCII.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / LEDGER
        with writing(self.path):
            self.path.open("ab").close()  # SQLite's own file would ignore a umask that lets the group write
            self._database = sqlite3.connect(self.path, timeout=PATIENCE)
        try:
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: {error}") from error
        if version > VERSION:
            raise InputError(f"{self.path} is of version {version}: upgrade edcp to add to this folder")
        if version < VERSION:
            with self._changing() as database:
                database.executescript(f"BEGIN IMMEDIATE; {TABLES}")
                database.executemany("INSERT OR IGNORE INTO unmarked VALUES (?)", zip(old_log(folder)))
        (folder / OLD_LOG).unlink(missing_ok=True)

    def close(self) -> None:
        self._database.close()

    def __iter__(self) -> Iterator[Entry]:
        for (entry,) in self._database.execute("SELECT entry FROM entries ORDER BY rowid"):
            yield Entry(**json.loads(entry))

    def get(self, key: str) -> Entry | None:
        found = self._database.execute("SELECT entry FROM entries WHERE key = ?", [json.dumps(key)]).fetchone()
        return found and Entry(**json.loads(found[0]))

    def places(self) -> dict[str, int]:
        """The number of each entry, by its key: from 1, in the order of their coming."""
        return {json.loads(key): place for key, place in self._database.execute("SELECT key, rowid FROM entries")}

    def put(self, entries: Iterable[Entry], overwriting: str = "") -> None:
        """With the entries, the call `overwriting` is noted as begun."""
        rows = list(map(_columns, entries))
        with self._changing() as database:
            database.executemany(
                "INSERT INTO entries VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET entry = excluded.entry",
                rows,
            )
            if overwriting:
                database.execute("INSERT OR IGNORE INTO overwriting VALUES (?)", [overwriting])

    def revise(self, revised: Callable[[], Iterable[Entry]]) -> None:
        """Replace entries by those that `revised` gives. No other part changes any while it reads them."""
        with self._changing() as database:
            rows = [(entry, key) for key, entry in map(_columns, revised())]
            database.executemany("UPDATE entries SET entry = ? WHERE key = ?", rows)

    def is_overwriting(self, call: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM overwriting WHERE call = ?", [call]).fetchone())

    def end(self, call: str) -> None:
        with self._changing() as database:
            database.execute("DELETE FROM overwriting WHERE call = ?", [call])

    def put_waiting(self, entries: Iterable[Entry], state_digest: str) -> None:
        with self._changing() as database:
            rows = [(state_digest, *_columns(entry)) for entry in entries]
            database.executemany("DELETE FROM waiting WHERE key = ?", [(key,) for _, key, _ in rows])
            database.executemany("INSERT INTO waiting VALUES (?, ?, ?)", rows)

    def confirm(self, state_digest: str) -> None:
        """Entries that wait for another state stay: their own call may yet be run again."""
        with self._changing() as database:
            arrived = database.execute("SELECT entry, key FROM waiting WHERE state = ?", [state_digest])
            database.executemany("UPDATE entries SET entry = ? WHERE key = ?", arrived.fetchall())
            database.execute("DELETE FROM waiting WHERE state = ?", [state_digest])

    def note_table(self, digest: str) -> None:
        with self._changing() as database:
            database.execute("INSERT OR IGNORE INTO summaries VALUES (?)", [digest])

    def wrote_table(self, digest: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM summaries WHERE digest = ?", [digest]).fetchone())

    def omissions(self) -> list[Omission]:
        return [Omission(*json.loads(row)) for (row,) in self._database.execute("SELECT omission FROM left_out")]

    def set_omissions(self, omissions: Iterable[Omission]) -> None:
        with self._changing() as database:
            database.execute("DELETE FROM left_out")
            database.executemany("INSERT INTO left_out VALUES (?)", zip(map(json.dumps, omissions)))

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with writing(self.path), self._database:
            self._database.execute("BEGIN IMMEDIATE")  # so that no other part changes what is read first
            yield self._database


def old_log(folder: Path) -> list[str]:
    """Each line is a name and a digest, as JSON. A full disk may have cut one short; its file never arrived."""
    log = folder / OLD_LOG
    return [line for line in log.read_text("latin-1").split("\n") if line.endswith('"]')] if log.is_file() else []


def _columns(entry: Entry) -> tuple[str, str]:
    return json.dumps(entry.key), json.dumps(asdict(entry))
