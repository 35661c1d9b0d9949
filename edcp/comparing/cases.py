"""The labelled cases of a comparison, from a manifest or a folder."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from edcp.collecting.folders import Hints
from edcp.collecting.run import make_manifest
from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.manifest import Case, parse_manifest, refuse
from edcp.datasets.manifests.mask_columns import files_of
from edcp.datasets.manifests.recognise import recognise_encoding
from edcp.datasets.manifests.regions import read_labels
from edcp.errors import InputError, blamed_on
from edcp.imaging.channels import read_channels
from edcp.imaging.preprocess import require_layout
from edcp.imaging.scan import Scan
from edcp.segmenting.outputs import Outputs
from edcp.tasks import Task


class Labelled(NamedTuple):
    scan: Scan
    reference: np.ndarray


@dataclass(frozen=True)
class Cases:
    """`unpaired` are the problems of the files of a folder that are in no case."""

    listed: list[Case]
    task: Task
    encoding: str | None
    unpaired: list[str]

    def read(self, case: Case) -> Labelled | InputError:
        try:
            if ours := next(filter(Outputs().is_untouched, files_of(case.whole_mask)), None):
                raise InputError(f"edcp wrote {ours}, so it is no reference")
            with blamed_on(case.image):
                scan = read_channels(case.images, self.task.preprocessing.layout)
                require_layout(scan, self.task.preprocessing)
            return Labelled(scan, read_labels(case.whole_mask, scan, self.encoding, self.task))
        except InputError as error:
            return error


def find_cases(source: Path, references: Path | None, domain: str | None, encoding: str | None, task: Task) -> Cases:
    if encoding:
        parse_encoding(encoding)
    if source.is_dir():
        cases, unpaired = _in_folder(source, references, task)
    elif references:
        raise InputError(f"--references is for a folder of scans, and {source} is none; a manifest names its own masks")
    else:
        cases, unpaired = _in_manifest(source, task), []
    if domain is not None:
        domains = ", ".join(dict.fromkeys(case.domain for case in cases))
        if not (cases := [case for case in cases if case.domain == domain]):
            raise InputError(f"{source}: has no domain {domain!r}, only {domains}")
    return Cases(cases, task, recognise_encoding([case.whole_mask for case in cases], task, encoding), unpaired)


def _in_manifest(path: Path, task: Task) -> list[Case]:
    cases, problems = parse_manifest(path, task.preprocessing.channel_names)
    refuse(path, problems)
    return cases


def _in_folder(folder: Path, references: Path | None, task: Task) -> tuple[list[Case], list[str]]:
    """As `edcp manifest` pairs them."""
    with TemporaryDirectory() as temporary, redirect_stdout(io.StringIO()):
        manifest = Path(temporary, "cases.csv")
        try:
            problems = make_manifest([folder.absolute()], manifest, Hints(references and references.absolute()), task)
        except InputError as error:
            advice = "Here, name the masks' folder with --references; for any other option, use `edcp manifest` first."
            raise InputError(f"{error}\n{advice}") from error
        return _in_manifest(manifest, task), problems
