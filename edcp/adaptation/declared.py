"""A method's options, read from the text of its class and of those that it derives from."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edcp.modules import absolute, places, source_among, syntax_tree

BASE = f"{__package__}.method.Method"  # spelled out, it would count as an import in the digest of every job


class Declared(NamedTuple):
    bases: list[str]
    options: list[str]


class _Unclear(Exception):
    """Only running the module would tell."""


def declared_options(dotted: str) -> list[str] | None:
    """None unless the text shows for certain that `module.Class` is a method, and all that it inherits."""
    try:
        options = list(_lineage(dotted))
    except (_Unclear, RecursionError):
        return None
    return [name for name in dict.fromkeys(options) if name != BASE] if BASE in options else None


def is_option(name: str, annotation: str) -> bool:
    """For a class attribute that has a type and a default."""
    return not name.startswith("_") and name not in ("needs", "notes") and "ClassVar" not in annotation


def classes_in(module: str) -> list[str]:
    return [name for name, meaning in _names_in(module).items() if isinstance(meaning, Declared)]


def _lineage(dotted: str) -> Iterator[str]:
    """The options, those of the bases first, and BASE where that is reached."""
    module, _, name = dotted.rpartition(".")
    if dotted == BASE:
        yield BASE
    elif module.partition(".")[0] not in sys.stdlib_module_names:
        match _names_in(module).get(name):
            case Declared(bases, options):
                yield from (option for base in reversed(bases) for option in _lineage(base))
                yield from options
            case str(imported):
                yield from _lineage(imported)
            case _:
                raise _Unclear


def _names_in(module: str) -> dict[str, Declared | str | None]:
    path = source_among(places(module)) if all(map(str.isidentifier, module.split("."))) else None
    return _names(path, module, path.stat().st_mtime_ns) if path and path.suffix == ".py" else {}


@cache
def _names(path: Path, module: str, _changed: int) -> dict[str, Declared | str | None]:
    """What each name of the module stands for: a class, the dotted name of an import, or something else."""
    names: dict[str, Declared | str | None] = {}
    package = module if path.stem == "__init__" else module.rpartition(".")[0]

    def in_full(expression: ast.expr) -> str:
        first, dot, rest = ast.unparse(expression).partition(".")
        return f"{meaning if isinstance(meaning := names.get(first), str) else f'{module}.{first}'}{dot}{rest}"

    for node in _statements(syntax_tree(path).body):
        match node:
            case ast.Import(names=aliases):
                names |= {alias.asname or alias.name: alias.name for alias in aliases}
                names |= {(top := alias.name.partition(".")[0]): top for alias in aliases if not alias.asname}
            case ast.ImportFrom(module=home, names=aliases, level=level):
                home = absolute("." * level + (home or ""), package)
                names |= {alias.asname or alias.name: f"{home}.{alias.name}" for alias in aliases}
            case ast.ClassDef(name=name, bases=bases, body=body):
                names[name] = Declared([in_full(base) for base in bases], list(_options(body)))
            case ast.Assign(targets=targets):
                names |= dict.fromkeys(map(ast.unparse, targets))
    return names


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A package lists under TYPE_CHECKING the names that it loads on first use, as edcp does."""
    for node in body:
        yield from node.body if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test) else [node]


def _options(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=ast.expr()):
                yield from [name] if is_option(name, ast.unparse(annotation)) else []
