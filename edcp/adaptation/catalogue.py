"""Which methods there are. Read from their files, so that checking a config never waits for torch."""

import ast
from functools import cache
from pathlib import Path

from edcp.errors import InputError

# The best method that lost no Dice on any stream of the real sample; see docs/methods.md.
DEFAULT_METHOD = "source"
FOLDER = Path(__file__).parent.parent / "methods"


def method_names() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in FOLDER.glob("[a-z]*.py"))


def module_name(method: str) -> str:
    if method not in method_names():
        raise InputError(f"unknown method {method!r}: use one of {', '.join(method_names())}")
    return f"edcp.methods.{method.replace('-', '_')}"


@cache
def definition(method: str) -> ast.ClassDef:
    """The one class in the method's file."""
    source = (FOLDER / f"{module_name(method).rpartition('.')[2]}.py").read_text(encoding="utf-8")
    return next(node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))


def option_names(method: str) -> list[str]:
    return [ast.unparse(node.target) for node in definition(method).body if isinstance(node, ast.AnnAssign)]
