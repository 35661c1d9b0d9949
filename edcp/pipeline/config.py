"""Reads the configuration in layers: common.yaml, the preset, config.yaml, and Snakemake's command line."""

from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edcp.errors import InputError
from edcp.pipeline.schema import Config
from edcp.tasks import TASKS
from edcp.yaml_file import read_yaml

Layer = dict[str, Any]
# At the top, these keys are for every task.
SHARED = ("split", "training", "rows", "experiments")
VARIANT_OF = "variant_of"


def load_config(overrides: Layer | None = None, folder: Path = Path("config")) -> Config:
    chosen = [_read(folder / "config.yaml"), overrides or {}]
    preset = _read(_preset_file(reduce(merged, chosen).get("preset"), folder))
    layers = [_read(folder / "common.yaml"), preset, *chosen]
    everything: Layer = reduce(merged, layers, {})
    values = {key: value for key, value in everything.items() if key not in SHARED}
    if isinstance(tasks := values.get("tasks"), dict):
        values["tasks"] = {name: _task(name, layers) if isinstance(own, dict) else own for name, own in tasks.items()}
    try:
        config = Config.model_validate(values)
        return Config.model_validate(merged(values, _on_tuning_cases(config))) if config.tuning else config
    except ValidationError as error:
        raise InputError(explained(error)) from None


def merged(base: Any, change: Any) -> Any:
    """Mappings merge key by key, `null` removes a key, and any other value replaces the old one."""
    if not isinstance(change, dict):
        return change
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in change.items():
        if value is None and key in result:
            del result[key]
        else:
            result[key] = merged(result.get(key), value)
    return result


def explained(error: ValidationError) -> str:
    """One line a problem. A shared key fails in every task, and is named only in the first."""
    lines: dict[tuple[object, ...], str] = {}
    for problem in error.errors():
        place = problem["loc"]
        message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        line = f"{'.'.join(map(str, place)) or 'config'}: {message.removeprefix('Value error, ')}"
        lines.setdefault((*(place[2:] if place[:1] == ("tasks",) else place), message), line)
    return "\n  ".join(["the configuration cannot be used (see config/README.md):", *lines.values()])


def _on_tuning_cases(config: Config) -> Layer:
    experiments = {name: {each: {"split": "tune"} for each in task.experiments} for name, task in config.tasks.items()}
    return {"tasks": {name: {"experiments": changes} for name, changes in experiments.items()}}


def _read(path: Path) -> Layer:
    return read_yaml(path, "preset: demo")


def _preset_file(name: object, folder: Path) -> Path:
    presets = {path.stem: path for path in sorted(folder.glob("presets/*.yaml"))}
    if str(name) not in presets:
        raise InputError(f"{folder / 'config.yaml'}: `preset` must be one of {', '.join(presets)}, not {name!r}")
    return presets[str(name)]


def _task(name: str, layers: list[Layer]) -> Layer:
    """Layer by layer, so that a shared key in config.yaml also overrides what the preset says within a task."""
    base = _base(name, layers)
    values: Layer = {"data": [base], "task": {"like": base} if base in TASKS else {}}
    for layer in layers:
        values = merged(values, {key: layer[key] for key in SHARED if key in layer})
        for each in dict.fromkeys([base, name]):
            values = merged(values, _within(layer, "tasks", each))
    values.pop(VARIANT_OF, None)
    # An experiment that is removed from every task need only have been in one.
    experiments = _within(values, "experiments")
    for experiment in _defined_experiments(layers) & {key for key, value in experiments.items() if value is None}:
        del experiments[experiment]
    return values | {"task": _spelled_out(values.get("task"), name)}


def _base(name: str, layers: list[Layer]) -> str:
    """The task whose keys this one starts from. That task need not run: a later layer may have removed it."""
    own: Layer = reduce(merged, (_within(layer, "tasks", name) for layer in layers))
    if (base := own.get(VARIANT_OF)) is None:
        return name
    definitions = [_within(layer, "tasks", str(base)) for layer in layers]
    if not any(definitions) or any(VARIANT_OF in each for each in definitions):
        raise InputError(f"tasks.{name}.{VARIANT_OF}: {base!r} is not a task, or is a variant itself")
    return str(base)


def _defined_experiments(layers: list[Layer]) -> set[str]:
    groups = (_within(layer, "tasks", task, "experiments") for layer in layers for task in _within(layer, "tasks"))
    return {name for group in groups for name, experiment in group.items() if experiment}


def _within(layer: Layer, *keys: str) -> Layer:
    """The mapping at those keys. Anything else there is left for the schema to refuse."""
    for key in keys:
        layer = layer[key] if isinstance(layer.get(key), dict) else {}
    return layer


def _spelled_out(task: Any, name: str) -> Any:
    """A built-in task's name, or a mapping of what differs from the one that it is `like`."""
    changes = {"like": task} if isinstance(task, str) else task
    if not isinstance(changes, dict) or "like" not in changes:
        return changes
    if (like := str(changes["like"])) not in TASKS:
        raise InputError(f"tasks.{name}.task: {like!r} is not one of the built-in tasks, {', '.join(TASKS)}")
    return merged(TASKS[like].model_dump(), {key: value for key, value in changes.items() if key != "like"})
