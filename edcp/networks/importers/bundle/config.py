"""The part of a bundle that inference needs, and running it. A config is a program, so all of this needs trust."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from warnings import catch_warnings

from monai.bundle import ConfigParser
from torch import nn

from edcp.files import files_under
from edcp.networks.importers.origin import Choices, Origin

PARTS = ("preprocessing", "inferer", "postprocessing")
WRITERS = ("SaveImaged", "SaveImageD", "SaveImageDict")


def require_trust(config: dict[str, Any], choices: Choices) -> None:
    texts = (text for text in _values(config) if isinstance(text, str))
    example = next((f", such as {text[:60]!r}" for text in texts if text.startswith("$")), "")
    choices.require_trust(f"a MONAI bundle's config is code: it names classes to call and holds expressions{example}")


def origin_of(folder: Path, config: dict[str, Any], weights: Path) -> Origin:
    """Data lists, output folders and the training data's paths stay behind."""
    network = "network" if "network_def" not in config else "network_def"
    if missing := [name for name in (network, *PARTS) if name not in config]:
        raise ValueError(f"its inference config has no {' and no '.join(map(repr, missing))}")
    config = config | {"bundle_root": ".", "device": "$torch.device('cpu')"}
    imports = [text for text in _values(config) if isinstance(text, str) and re.match(r"\$\s*(import|from) ", text)]
    for component in components(config["postprocessing"], *WRITERS):
        component.clear()
        component.update(_target_="Identity", _disabled_=True)
    kept: dict[str, Any] = {}
    wanted = {network, *PARTS}
    while wanted:
        kept |= {name: config[name] for name in sorted(wanted)}
        wanted = set(re.findall(r"@(\w+)", json.dumps(kept))) & config.keys() - kept.keys()
    text = json.dumps(kept)
    files = {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in files_under(folder)
        if file.suffix == ".py" or (file != weights and re.search(rf"[/'\"]{re.escape(file.name)}['\"]", text))
    }
    return Origin("bundle", {"config": kept | {"imports": imports}, "network": network}, files)


def components(config: Any, *names: str) -> list[dict[str, Any]]:
    found = (value for value in _values(config) if isinstance(value, dict))
    return [value for value in found if str(value.get("_target_")).split(".")[-1] in names]


def build(origin: Origin, choices: Choices) -> nn.Module:
    require_trust(origin.settings["config"], choices)
    with parsed(origin) as parser:
        return parser.get_parsed_content(origin.settings["network"])


@contextmanager
def parsed(origin: Origin) -> Iterator[ConfigParser]:
    """A parser in a copy of the bundle's files. Nearly every bundle calls its package `scripts`, so none may linger."""
    packages = {name.split("/")[0].removesuffix(".py") for name in origin.files if name.endswith(".py")}

    def unload() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in packages}

    with TemporaryDirectory() as folder, chdir(folder), catch_warnings(action="ignore", category=FutureWarning):
        for name, content in origin.files.items():
            if not Path(name).resolve().is_relative_to(Path.cwd()):
                raise ValueError(f"its file {name!r} lies outside the bundle")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
        earlier = unload()
        sys.path.insert(0, folder)
        try:
            with explained():
                yield ConfigParser(json.loads(json.dumps(origin.settings["config"])))
        finally:
            sys.path.remove(folder)
            unload()
            sys.modules.update(earlier)


@contextmanager
def explained() -> Iterator[None]:
    """MONAI says where a bundle failed, and leaves why to the first exception of a chain."""
    try:
        yield
    except RuntimeError as error:
        first: BaseException = error
        while first.__cause__:
            first = first.__cause__
        raise ValueError(f"the bundle's own code failed: {first}") from error


def _values(config: Any) -> Iterator[Any]:
    yield config
    for value in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _values(value)
