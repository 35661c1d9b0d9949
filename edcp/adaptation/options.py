"""Checking a method's class and its options, and making one."""

import copy
import inspect
import json
import re
import sys
from types import SimpleNamespace
from typing import Any, get_type_hints

import torch
from pydantic import ValidationError, create_model

from edcp.adaptation.catalogue import canonical_name, method_class, options_of
from edcp.adaptation.method import Method
from edcp.adaptation.network import Network
from edcp.errors import InputError
from edcp.settings import Settings

ORDINARY, FUNCTIONAL = ("setup", "adapt", "forward"), ("prepare", "start", "learn", "predict")
# The keywords of `edcp.adapt`, and the attributes that every method is given.
RESERVED = {"model", "method", "seed", "device", "precision", "output", "returns", "mirror", "network", "random"}
# The columns of records and summaries, which a note of the same name would replace. A method may note `new_domain`.
COLUMNS = re.compile(
    "version|row|method|options|stream|recipe|source|order|split|checkpoint|device|precision|domain|patient|case|unit"
    "|seed|parameters|round|position|trained|seconds|(for|back)ward_passes|shift|penalties|step_dropped"
    "|quality|review|review_reason|entropy|calibrated_on|input|series|mask|crop|model|part|reference|stale"
    "|(dice|hd95|msd|quality)_.*|.*_(dice|hd95|msd)|.*cup_to_disc_ratio.*"
)


def method_and_options(method: str | type[Method], given: dict[str, Any]) -> tuple[type[Method], dict[str, Any]]:
    """The method's class, and every option that it has: the given value, or else the default."""
    build: type[Method] = method_class(method)
    name, known = canonical_name(build), options_of(build)
    _require_form(name, build)
    if taken := sorted(known.keys() & {*RESERVED, *dir(Method)}):
        raise InputError(f"{name} cannot have an option named {taken[0]!r}, which edcp uses. Give it another name")
    if taken := sorted(filter(COLUMNS.fullmatch, build.notes)):
        raise InputError(f"{name} cannot have a note named {taken[0]!r}, a column of edcp's own. Give it another name")
    if untyped := sorted(given.keys() - known.keys() & {*dir(build)} - {*dir(Method)}):
        raise InputError(f"{name} has no option {untyped[0]!r}. A class attribute is one only if it has a type")
    declared: dict[str, Any] = {option: (_type(owner, option), default) for option, (owner, default) in known.items()}
    try:
        json.dumps([default for _, default in known.values()])
        options = create_model("Options", __base__=Settings, **declared)(**given).model_dump()
        json.dumps(options)
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise InputError(f"{name} takes {', '.join(known) or 'no options'}. {problems}") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{name}: an option must be a number, text, None, or a list or dict of these") from error
    return build, options


def is_ordinary(build: type[Method]) -> bool:
    """Whether it changes its own attributes as it learns, and does not return a new state."""
    return build.predict is Method.predict


def instance(build: type[Method], network: Network, random: torch.Generator, options: dict[str, Any]) -> Method:
    """As a dataclass would make it, though it need not be one."""
    method = object.__new__(build)
    vars(method).update(network=network, random=random, **copy.deepcopy(options))
    getattr(method, "__post_init__", lambda: None)()
    return method


def _type(owner: type, option: str) -> Any:
    """One at a time, since other annotations may name what only a type checker imports."""
    alone = SimpleNamespace(__annotations__={option: inspect.get_annotations(owner)[option]})
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return get_type_hints(alone, names, include_extras=True)[option]


def _require_form(name: str, build: type[Method]) -> None:
    """Refuse what would silently never be called."""
    ordinary, functional = (
        [step for step in steps if getattr(build, step) is not getattr(Method, step)]
        for steps in (ORDINARY, FUNCTIONAL)
    )
    if ordinary and functional:
        raise InputError(
            f"{name} has both `{ordinary[0]}` and `{functional[-1]}`, its own or inherited. A method has either setup, "
            "adapt and forward, or (as the built-in ones do) prepare, start, learn and predict"
        )
    if "adapt" not in ordinary and (
        "predict" not in functional or len(inspect.signature(build.predict).parameters) < 3
    ):
        raise InputError(f"{name} must define adapt(self, images), which learns from one case")
    if any("__init__" in vars(each) and "__dataclass_fields__" not in vars(each) for each in build.__mro__[:-1]):
        raise InputError(f"{name} has an __init__, which is never called. Make its parts in setup(self, image)")
