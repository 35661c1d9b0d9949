"""A digest of the code that a job runs, so that an edit reruns the jobs that it can affect and no others."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PINS = Path("constraints.txt")
DISTRIBUTIONS = {"PIL": "pillow", "yaml": "pyyaml"}


@cache
def code_digest(*modules: str) -> str:
    """Covers `modules`, all that they import at any depth, their templates, and the pins of the libraries."""
    digest = hashlib.sha256()
    for module in sorted(reachable(*modules)):
        if path := _source(module):
            for file in [path, *sorted(path.parent.glob("templates/*.html"))]:
                digest.update(file.read_bytes())
        else:
            digest.update(_pins().get(DISTRIBUTIONS.get(module, module).lower(), "").encode())
    return digest.hexdigest()[:16]


def reachable(*modules: str) -> set[str]:
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return found


def _source(module: str) -> Path | None:
    path = ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path if module.startswith("edcp.") and path.is_file() else None


@cache
def _imports(module: str) -> set[str]:
    """This package's modules by their full names, and other libraries by their first."""
    path = _source(module)
    names = _imported_names(ast.parse(path.read_bytes())) if path else ()
    return {name if name.startswith("edcp.") else name.partition(".")[0] for name in names}


def _imported_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield str(node.module)
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported_names(child)


@cache
def _pins() -> dict[str, str]:
    lines = PINS.read_text(encoding="utf-8").lower().splitlines()
    return {line.partition("==")[0].replace("-", "_"): line for line in lines if "==" in line}
