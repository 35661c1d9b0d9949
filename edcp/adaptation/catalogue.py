"""Which methods there are: ours, those of installed packages, and any `module:Class`. No name needs torch."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterable
from dataclasses import MISSING
from functools import cache
from pathlib import Path
from typing import Any

from edcp.adaptation.declared import BASE, classes_in, declared_options, is_option
from edcp.errors import InputError
from edcp.modules import PACKAGE, places

# The best method that lost no Dice on any stream of the real sample; see docs/methods.md.
DEFAULT_METHOD = "source"
# The built-in methods' package, and the group of entry points. Spelled out, it would count as an import in a digest.
METHODS = f"{PACKAGE.name}.methods"
ADDRESS = re.compile(r"[^\W\d]\w*(\.\w+)*:\w+(\.\w+)*")


def method_names() -> list[str]:
    """The built-in ones."""
    return sorted(path.stem.replace("_", "-") for path in PACKAGE.glob("methods/[a-z]*.py"))


def address(method: str) -> str:
    """The method as `module:Class`."""
    if method in method_names():
        return _built_in(method)
    found = {method} if ":" in method else {target for name, target in _installed() if name == method}
    if len(found) > 1:
        raise InputError(f"several packages have a method {method!r}: name one of {', '.join(sorted(found))}")
    if not found:
        names = ", ".join(dict.fromkeys([*method_names(), *(name for name, _ in _installed())]))
        raise InputError(f"unknown method {method!r}: use one of {names}, or MODULE:CLASS for one of your own")
    module = (target := found.pop()).partition(":")[0]
    if not ADDRESS.fullmatch(target) or module.endswith(".py"):
        raise InputError(f"the method {target!r} is not MODULE:CLASS. For the class Mine in mine.py, write mine:Mine")
    if module not in sys.modules and not places(module):
        raise InputError(f"the method {method}: there is no module {module} in {Path.cwd()}, and none is installed")
    return target


def module_name(method: str) -> str:
    return address(method).partition(":")[0]


def option_names(method: str) -> list[str]:
    """Its module is run only if its text leaves a doubt, as when a function makes the class."""
    declared = declared_options(address(method).replace(":", "."))
    return list(options_of(method_class(method))) if declared is None else declared


def require_options(method: str, names: Iterable[str]) -> None:
    known = option_names(method)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{method} has no option {unknown[0]!r}; it has {', '.join(known) or 'none'}")


def method_class(method: str | type) -> type:
    found = _imported(address(method)) if isinstance(method, str) else method
    if not isinstance(found, type) or BASE not in [f"{each.__module__}.{each.__name__}" for each in found.__mro__[1:]]:
        raise InputError(f"the method must be a subclass of edcp.Method, or the name of one, and {method!r} is neither")
    return found


def canonical_name(method: type) -> str:
    """The same however the class was named."""
    target, name = f"{method.__module__}:{method.__qualname__}", method.__module__.rpartition(".")[2].replace("_", "-")
    return name if name in method_names() and _built_in(name) == target else target


def options_of(method: type) -> dict[str, tuple[type, Any]]:
    """For each option, the class that gives its type, and its default. A subclass may change just the default."""
    options: dict[str, tuple[type, Any]] = {}
    for owner in reversed(method.__mro__):
        fields = vars(owner).get("__dataclass_fields__", {}).values()
        made = {field.name: field.default_factory() for field in fields if field.default_factory is not MISSING}
        for name, annotation in inspect.get_annotations(owner).items():
            if (name in vars(owner) or name in made) and is_option(name, str(annotation)):
                options[name] = owner, made[name] if name in made else vars(owner)[name]
        options |= {name: (options[name][0], vars(owner)[name]) for name in options.keys() & vars(owner).keys()}
    return options


@cache
def _built_in(method: str) -> str:
    """The last method in its file."""
    module = f"{METHODS}.{method.replace('-', '_')}"
    names = classes_in(module)
    certain = [name for name in names if declared_options(f"{module}.{name}") is not None]
    return f"{module}:{(certain or names)[-1]}"


def _installed() -> list[tuple[str, str]]:
    from importlib.metadata import entry_points  # slow to import, and built-in methods never need it

    return sorted((point.name, point.value.replace(" ", "")) for point in entry_points(group=METHODS))


def _imported(target: str) -> object:
    top, here = re.split("[.:]", target)[0], Path.cwd()
    if top not in sys.modules and here in [place.parent for place in places(top)] and str(here) not in sys.path:
        sys.path.insert(0, str(here))  # as `python -m` does for a job
    try:
        module = pkgutil.resolve_name(f"{target.partition(':')[0]}:")
    except ImportError as error:
        raise InputError(f"the method {target} cannot be imported: {error}") from error
    try:
        return pkgutil.resolve_name(target)
    except AttributeError:
        raise InputError(f"the method {target}: {module!r} has no such class") from None
