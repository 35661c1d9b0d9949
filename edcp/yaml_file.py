"""The one reader and writer of YAML files."""

from pathlib import Path
from typing import Any

from edcp.errors import InputError, blamed_on
from edcp.files import written_whole


def read_yaml(path: Path, example: str) -> dict[str, Any]:
    """As YAML 1.2, like DVC: 1e-3 is a number, and a key that is written twice is an error."""
    from ruamel.yaml import YAML

    with blamed_on(path):
        values = YAML(typ="safe").load(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: must hold keys and values, such as `{example}`")
    return values


def write_yaml(values: dict[str, Any], path: Path) -> None:
    """The keys keep their order."""
    from ruamel.yaml import YAML

    writer = YAML()
    writer.default_flow_style = None
    with written_whole(path) as partial, partial.open("w", encoding="utf-8") as file:
        writer.dump(values, file)
