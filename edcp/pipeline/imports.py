"""The modules that a source file may load, read from its text so that planning never waits for torch."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edcp.modules import absolute, syntax_tree

LOADERS = {"import_module", "__import__", "resolve_name", "optional_import", "run_module"}
DOTTED = re.compile(r"[A-Za-z_]\w*(\.\w+)*?((?P<member>:[A-Za-z_][\w.]*|\.[A-Z]\w*)|\.\w+:?)")


class Import(NamedTuple):
    """`name` may end in a member of the module, or in `*` for any module of a package.

    An `eager` one runs as the file is loaded. One that is not `certain` is a string that may mean something else.
    One in a table, such as {"unet3d": "edcp.networks.unet3d:UNet3D"}, has the table's other keys as `rivals`.
    """

    name: str
    eager: bool = False
    certain: bool = True
    rivals: frozenset[object] = frozenset()


@cache
def imports_of(path: Path, module: str) -> list[Import]:
    is_package = path.stem == "__init__"
    return list(_imports(syntax_tree(path), module if is_package else module.rpartition(".")[0], True, is_package))


def _named_in(text: str, rivals: frozenset[object] = frozenset()) -> list[Import]:
    """`package.module`, `module:member` or `module.Class`."""
    found = DOTTED.fullmatch(text)
    return [Import(text.replace(":", ".").rstrip("."), False, bool(found["member"]), rivals)] if found else []


def _imports(node: ast.AST, package: str, eager: bool, is_package: bool) -> Iterator[Import]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import(names=names):
            yield from (Import(alias.name, eager) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            home = absolute("." * level + (module or ""), package)
            yield from (Import(f"{home}.{alias.name}", eager) for alias in names)
        case ast.Constant(value=str(text)):
            yield from _named_in(text)
        case ast.Dict(keys=keys, values=values):
            entries = frozenset(key.value for key in keys if isinstance(key, ast.Constant) and key.value)
            for key, value in zip(keys, values, strict=True):
                match key, value:
                    case ast.Constant(value=str(name)), ast.Constant(value=str(text)):
                        children.remove(value)
                        yield from _named_in(text, entries - {name})
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[first, *_]) if called in LOADERS:
            yield from (Import(absolute(name, package), eager) for name in _loaded(first, package))
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), orelse=otherwise):
            # These never run, but in a package they list the names that it loads on first use.
            children, eager = ([*node.body, *otherwise], False) if is_package else ([*otherwise], eager)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            eager = False
    for child in children:
        yield from _imports(child, package, eager, is_package)


def _loaded(argument: ast.expr, package: str) -> list[str]:
    """Of a name that is put together as the program runs, only the start is known."""
    match argument:
        case ast.Constant(value=str(text)):
            return [text.replace(":", ".")]
        case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]) | ast.BinOp(ast.Constant(value=str(start))):
            return [start.partition(":")[0] if ":" in start else f"{start[: start.rfind('.') + 1]}*"]
        case ast.JoinedStr(values=[ast.FormattedValue(value=ast.Name(id="__package__" | "__name__")), *_]):
            return [f"{package}.*"]
    return []
