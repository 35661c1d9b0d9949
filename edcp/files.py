"""Finding files, writing them whole, and telling them apart."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edcp.errors import InputError, WriteError

# How HDF5 and safetensors quote the system's error number in exceptions of their own.
QUOTED_ERRNO = re.compile(r"(?:errno = |os error )(\d+)")


def is_clutter(name: str) -> bool:
    """Hidden files, and the shadow copies that macOS adds to archives."""
    return name.startswith(".") or name == "__MACOSX"


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def files_under(
    root: Path,
    unreadable: Callable[[OSError], None] = _refuse,
    passed_over: Callable[[Path, str], None] = lambda *_: None,
) -> Iterator[Path]:
    """Every file, in a fixed order. Linked folders are followed, each once; `passed_over` is told of the rest."""
    visited: dict[str, str] = {}
    for folder, subfolders, names in os.walk(root, onerror=unreadable, followlinks=True):
        if (first := visited.setdefault(os.path.realpath(folder), folder)) != folder:
            passed_over(Path(folder), f"the same folder as {first}")
            subfolders.clear()
            continue
        for name in sorted(filter(is_clutter, subfolders + names)):
            passed_over(Path(folder, name), "hidden")
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        yield from (Path(folder, name) for name in sorted(names) if not is_clutter(name))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and name `path` if the system refuses a write, whichever library tried it."""
    try:
        if not path.parent.is_dir():
            if file := next(filter(Path.is_file, path.parents), None):
                raise WriteError(f"cannot write {path}: {file} is a file, not a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except (InputError, WriteError):
        raise
    except Exception as error:
        if cause := _refusal(error):
            raise WriteError(f"cannot write {path}: {cause}") from error
        raise


def _refusal(error: BaseException | None) -> str:
    """The system's reason. A library that fails again while it tidies up leaves that in an earlier exception."""
    if error is None:
        return ""
    if quoted := QUOTED_ERRNO.search(str(error)):
        return os.strerror(int(quoted[1]))
    if isinstance(error, OSError) or hasattr(error, "sqlite_errorcode"):
        return getattr(error, "strerror", None) or str(error)
    return _refusal(error.__context__)


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffixes to write to; it becomes `path` only if the block succeeds.

    The name is fixed, so what a killed process left is replaced by its next try.
    """
    partial = path.with_name(f".partial.{path.name}")
    with writing(path):
        try:
            # A new file shows the permissions that the user wants; safetensors would let only its owner read.
            partial.unlink(missing_ok=True)
            partial.touch()
            mode = partial.stat().st_mode
            yield partial
            if partial.stat().st_mode != mode:
                partial.chmod(mode)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as partial:
        partial.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
