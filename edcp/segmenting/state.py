"""The file that carries an adapter's state from one call to the next, kept in step with the ledger."""

from pathlib import Path

from torch import Tensor

from edcp.adaptation.adapter import Adapter
from edcp.errors import InputError
from edcp.files import file_digest
from edcp.inference.resuming import Checkpoint
from edcp.segmenting.ledger import Entry, Ledger


class StateFile(Checkpoint):
    """`unsaved` are the entries that were finished since the last save."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        super().__init__(path)
        self.ledger = ledger
        self.unsaved: list[Entry] = []

    def load_into(self, adapter: Adapter, otherwise: Path | None = None) -> None:
        """A part that has no state of its own yet starts from another, which it never writes."""
        path = otherwise if otherwise and not self.state_path.exists() else self.state_path
        if not path.exists():
            return
        state, _ = Checkpoint(path).read()
        try:
            adapter.load_state_dict(state)
        except KeyError as error:
            raise InputError(f"{path} is not a whole state file ({error})") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def confirm(self) -> None:
        """Count as done what waited for the state that is now there."""
        if self.state_path.is_file():
            self.ledger.confirm(file_digest(self.state_path))

    def save(self, state: dict[str, Tensor]) -> None:
        self.write(state, announce=lambda file: self.ledger.put_waiting(self.unsaved, file_digest(file)))
        self.confirm()
        self.unsaved.clear()
