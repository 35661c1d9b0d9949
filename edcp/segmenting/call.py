"""What a call of `edcp segment` was asked for, and how it is known when it is run again."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.catalogue import DEFAULT_METHOD
from edcp.adaptation.options import method_and_options
from edcp.errors import InputError
from edcp.segmenting.finder import Framing
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.parts import WHOLE, Part


@dataclass(frozen=True)
class Options:
    method: str = DEFAULT_METHOD
    state: Path | None = None
    overlays: bool = False
    references: Path | None = None
    encoding: str | None = None
    framing: Framing = "auto"
    overwrite: bool = False
    constructor: str | None = None
    seed: int = 0
    device: str | None = None
    precision: str = "auto"
    method_options: dict[str, Any] = field(default_factory=dict)
    loading: dict[str, Any] = field(default_factory=dict)
    review: bool = False
    exact: bool = False
    probabilities: bool = False
    dicom_seg: bool = False
    part: Part = WHOLE

    @property
    def hardware(self) -> dict[str, Any]:
        """For `adapt`. Rounding to bfloat16 is a shortcut too."""
        if self.exact and self.precision == "bfloat16":
            raise InputError("--exact computes in float32, so it cannot go with --precision bfloat16")
        return {"device": self.device, "precision": "float32" if self.exact else self.precision}


def changed_options(adapter: Adapter) -> str:
    _, defaults = method_and_options(adapter.method, {})
    return " ".join(f"{name}={json.dumps(value)}" for name, value in adapter.options.items() if value != defaults[name])


def call_name(made_by: str, inputs: Sequence[Path], options: Options) -> str:
    """The same whenever the same command is run again."""
    paths = [path and os.path.realpath(path) for path in (options.state, *inputs)]
    part = [] if options.part.is_whole else [str(options.part)]
    return hashlib.sha256(json.dumps([made_by, options.seed, paths, *part]).encode()).hexdigest()[:16]


def state_path(folder: OutputFolder, call: str, model: str, options: Options) -> Path:
    """Without --state, a call keeps one of its own for as long as it is unfinished."""
    if options.state:
        return options.part.own(options.state).resolve()
    path = folder.path / f".resume.{call}.safetensors"
    of_version_1 = folder.path / f".resume.{model}.{options.method}.{options.seed}.safetensors"
    if of_version_1.exists() and not options.method_options and options.part.is_whole:
        of_version_1.replace(path)
    if options.overwrite and not folder.ledger.is_overwriting(call):
        path.unlink(missing_ok=True)
    return path
