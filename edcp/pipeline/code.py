"""A digest of the code that a job runs, so that an edit reruns the jobs that it can affect and no others."""

import hashlib
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from edcp.pipeline.imports import Import, imports_of

PACKAGE = Path(__file__).parents[1]
PINS = Path("constraints.txt")
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@cache
def code_digest(*modules: str, chosen: str | None = None) -> str:
    """Covers `modules`, all that they import at any depth, their templates, and the releases of the libraries."""
    digest = hashlib.sha256()
    for module in sorted(reachable(*modules, chosen=chosen)):
        if path := _source(module):
            for file in [path, *sorted(path.parent.glob("templates/*.html"))]:
                digest.update(file.read_bytes())
        else:
            digest.update(_release(module).encode())
    return digest.hexdigest()[:16]


def reachable(*modules: str, chosen: str | None = None) -> set[str]:
    """Our modules and the user's by their full names, and installed libraries by their first.

    Of a table of modules that has the key `chosen`, only that entry counts.
    """
    found: set[tuple[str, bool]] = set()
    waiting = [step for module in modules for step in _loads(Import(module))]
    while waiting:
        if (step := waiting.pop()) in found:
            continue
        found.add(step)
        module, used = step
        if (path := _source(module)) and path.suffix == ".py":
            wanted = [each for each in imports_of(path, module) if (used or each.eager) and chosen not in each.rivals]
            waiting += [step for each in wanted for step in _loads(each)]
    return {module for module, _ in found}


def _loads(wanted: Import) -> Iterator[tuple[str, bool]]:
    """Each module that the import runs, and whether it is used or is only a package on the way to another."""
    parts = wanted.name.split(".")
    if not parts[0].isidentifier() or parts[0] in sys.stdlib_module_names:
        return
    if not _places(parts[0]):
        yield from [(parts[0], True)] if wanted.certain else []
        return
    names = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    *packages, module = (name for name in names if _places(name))
    if wanted.certain or packages:
        yield from ((name, name == module) for name in (*packages, module) if _source(name))
    if parts[-1] == "*":
        folders = [str(place) for place in _places(module) if place.is_dir()]
        yield from ((f"{module}.{inner.name}", True) for inner in pkgutil.iter_modules(folders))


@cache
def _places(module: str) -> list[Path]:
    """The file, or a package's folders, of a module that is not an installed library. Nothing is imported."""
    if module == PACKAGE.name:
        return [PACKAGE]
    package, _, name = module.rpartition(".")
    # A job runs in the project's folder, and looks there first.
    folders = _places(package) if package else [Path.cwd()]
    for folder in filter(Path.is_dir, folders):
        if (folder / name / "__init__.py").is_file():
            return [folder / name]
        if files := [file for suffix in all_suffixes() if (file := folder / f"{name}{suffix}").is_file()]:
            return files[:1]
    if not package and (installed := _installed(name)):
        return [place for place in installed if not LIBRARY_FOLDERS & set(place.parts)]
    return [folder / name for folder in folders if (folder / name).is_dir()]


def _installed(name: str) -> list[Path]:
    spec = sys.modules[name].__spec__ if name in sys.modules else find_spec(name)
    return [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])] if spec else []


def _source(module: str) -> Path | None:
    files = (place / "__init__.py" if place.is_dir() else place for place in _places(module))
    return next(filter(Path.is_file, files), None)


@cache
def _release(library: str) -> str:
    """The pins and installed versions of the distributions that provide it. A build for CUDA is the same release."""
    providers = list(metadata.distributions(name=library))[:1] or [
        found for found, files in _installed_files() if f"\n{library}/" in files or f"\n{library}." in files
    ]
    releases = {_canonical(found.name): found.version.partition("+")[0] for found in providers}
    return " ".join(f"{_pins().get(name)} {releases.get(name)}" for name in sorted(releases or [_canonical(library)]))


@cache
def _installed_files() -> list[tuple[metadata.Distribution, str]]:
    """Searched as text, since `packages_distributions` takes longer than all the rest of a plan."""
    return [(found, f"\n{found.read_text('RECORD')}") for found in metadata.distributions()]


@cache
def _pins() -> dict[str, str]:
    lines = PINS.read_text(encoding="utf-8").lower().splitlines()
    return {_canonical(line.partition("==")[0]): line for line in lines if "==" in line}


def _canonical(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()
