"""Finding and reading a module's source without importing it, so that checks and plans never wait for torch."""

import ast
import sys
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from edcp.errors import InputError

PACKAGE = Path(__file__).parent


def places(module: str) -> list[Path]:
    """The module's file, or a package's folders. The current folder comes first, as it does in a job."""
    if module == PACKAGE.name:
        return [PACKAGE]
    package, _, name = module.rpartition(".")
    folders = places(package) if package else [Path.cwd()]
    for folder in filter(Path.is_dir, folders):
        if (folder / name / "__init__.py").is_file():
            return [folder / name]
        if files := [file for suffix in all_suffixes() if (file := folder / f"{name}{suffix}").is_file()]:
            return files[:1]
    if not package and (installed := _installed(name)):
        return installed
    return [folder / name for folder in folders if (folder / name).is_dir()]


def source_among(found: list[Path]) -> Path | None:
    return next(filter(Path.is_file, (place / "__init__.py" if place.is_dir() else place for place in found)), None)


def is_library(place: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def syntax_tree(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}: not valid Python ({error})") from error


def absolute(name: str, package: str) -> str:
    """What a relative import in `package` means."""
    if not (level := len(name) - len(name.lstrip("."))):
        return name
    return f"{package.rsplit('.', level - 1)[0]}.{name[level:]}".strip(".")


def _installed(name: str) -> list[Path]:
    spec = sys.modules[name].__spec__ if name in sys.modules else find_spec(name)
    return [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])] if spec else []
