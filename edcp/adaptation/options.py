"""Finding a method by name, and checking its options."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from pydantic import ValidationError, create_model

from edcp.adaptation.catalogue import definition, module_name, option_names
from edcp.adaptation.method import Method
from edcp.errors import InputError
from edcp.settings import Settings


def method_and_options(name: str, given: dict[str, Any]) -> tuple[type[Method], dict[str, Any]]:
    """The method's class, and every option that it has: the given value, or else the default."""
    method, known = getattr(import_module(module_name(name)), definition(name).name), option_names(name)
    declared: dict[str, Any] = {
        field.name: (field.type, field.default) for field in fields(method) if field.name in known
    }
    try:
        return method, create_model(name, __base__=Settings, **declared)(**given).model_dump()
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise InputError(f"{name} takes {', '.join(known) or 'no options'}. {problems}") from None
