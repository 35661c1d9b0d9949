"""A digest of the code that a job runs, so that an edit reruns the jobs that it can affect and no others."""

import hashlib
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from edcp.modules import is_library, places, source_among
from edcp.pipeline.imports import Import, imports_of

PINS = Path("constraints.txt")


@cache
def code_digest(*modules: str, chosen: str | None = None) -> str:
    """Covers `modules`, all that they import at any depth, their templates, and the releases of the libraries."""
    digest, own = hashlib.sha256(), _packages(modules)
    for module in sorted(reachable(*modules, chosen=chosen)):
        if path := _source(module, own):
            for file in [path, *sorted(path.parent.glob("templates/*.html"))]:
                digest.update(file.read_bytes())
        else:
            digest.update(_release(module).encode())
    return digest.hexdigest()[:16]


def reachable(*modules: str, chosen: str | None = None) -> set[str]:
    """Our modules and the user's by their full names, and installed libraries by their first.

    Of a table of modules that has the key `chosen`, only that entry counts.
    """
    own = _packages(modules)
    found: set[tuple[str, bool]] = set()
    waiting = [step for module in modules for step in _loads(Import(module), own)]
    while waiting:
        if (step := waiting.pop()) in found:
            continue
        found.add(step)
        module, used = step
        if (path := _source(module, own)) and path.suffix == ".py":
            wanted = [each for each in imports_of(path, module) if (used or each.eager) and chosen not in each.rivals]
            waiting += [step for each in wanted for step in _loads(each, own)]
    return {module for module, _ in found}


def _loads(wanted: Import, own: frozenset[str]) -> Iterator[tuple[str, bool]]:
    """Each module that the import runs, and whether it is used or is only a package on the way to another."""
    parts = wanted.name.split(".")
    if not parts[0].isidentifier() or parts[0] in sys.stdlib_module_names:
        return
    if not _places(parts[0], own):
        yield from [(parts[0], True)] if wanted.certain else []
        return
    names = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    *packages, module = (name for name in names if _places(name, own))
    if wanted.certain or packages:
        yield from ((name, name == module) for name in (*packages, module) if _source(name, own))
    if parts[-1] == "*":
        folders = [str(place) for place in _places(module, own) if place.is_dir()]
        yield from ((f"{module}.{inner.name}", True) for inner in pkgutil.iter_modules(folders))


@cache
def _places(module: str, own: frozenset[str]) -> list[Path]:
    """Nothing for an installed library, unless it is one of the job's `own` packages."""
    return [place for place in places(module) if module.partition(".")[0] in own or not is_library(place)]


@cache
def _source(module: str, own: frozenset[str]) -> Path | None:
    return source_among(_places(module, own))


def _packages(modules: tuple[str, ...]) -> frozenset[str]:
    """A method's package counts by its files even when installed, since its author reinstalls it under one version."""
    return frozenset({"edcp", *(module.partition(".")[0] for module in modules)})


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
