"""The one reader of YAML files."""

from pathlib import Path
from typing import Any

from edcp.errors import InputError, blamed_on


def read_yaml(path: Path, example: str) -> dict[str, Any]:
    """As YAML 1.2, like DVC: 1e-3 is a number, and a key that is written twice is an error."""
    from ruamel.yaml import YAML

    with blamed_on(path):
        values = YAML(typ="safe").load(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: must hold keys and values, such as `{example}`")
    return values
