"""The error that users can mend themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file, setting or model cannot be used. The message names it and the cause; commands print no traceback."""


class WriteError(OSError):
    """A file cannot be written. The message names it and the cause."""


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Name the file in any failure. Decoders raise a dozen kinds of exception on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{path}: {cause}") from error
