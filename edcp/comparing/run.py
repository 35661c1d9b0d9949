"""One call of `edcp compare`."""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.options import method_and_options
from edcp.adaptation.wrapping import adapt
from edcp.cells import write_table
from edcp.comparing.cases import Cases, find_cases
from edcp.comparing.contest import BASELINE, Contest
from edcp.comparing.standings import Standings
from edcp.datasets.manifests.mask_columns import files_of
from edcp.errors import InputError
from edcp.files import write_text, written_whole
from edcp.inference.preparation import preparer_for
from edcp.inference.resuming import Checkpoint, locked
from edcp.networks.loading import load_model, model_digest
from edcp.segmenting.finder import Framing
from edcp.segmenting.inputs import fingerprint
from edcp.segmenting.means import counted
from edcp.segmenting.run import finder_for
from edcp.tasks import Task

SCORES, METHODS, VERDICT = "scores.csv", "methods.csv", "verdict.txt"


class Entrant(NamedTuple):
    method: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Options:
    """`entrants` go by the words that name them on a command line. The baseline is always run."""

    entrants: dict[str, Entrant]
    references: Path | None = None
    domain: str | None = None
    encoding: str | None = None
    framing: Framing = "auto"
    overwrite: bool = False
    constructor: str | None = None
    seed: int = 0
    device: str | None = None
    precision: str = "auto"
    loading: dict[str, Any] = field(default_factory=dict)


class Outcome(NamedTuple):
    text: str
    skipped: int


def compare(model_path: Path, source: Path, out: Path, options: Options) -> Outcome:
    for entrant in options.entrants.values():
        method_and_options(*entrant)  # a wrong value is the user's to mend, and no reason to leave a method out
    with locked(out / VERDICT):
        if not options.overwrite and (there := [name for name in (SCORES, METHODS, VERDICT) if (out / name).exists()]):
            raise InputError(f"{out / there[0]} exists; choose another folder, or pass --overwrite")
        model = load_model(model_path, options.constructor, **options.loading)
        task: Task = model.task  # type: ignore[assignment]
        cases = find_cases(source, options.references, options.domain, options.encoding, task)
        adapters, refused = _adapters(model, options)
        _require_rival(adapters, refused)
        contest = Contest(cases, adapters, preparer_for(model), finder_for(task, adapters[BASELINE], options.framing))
        call = _call_name(model_digest(model_path, model), adapters[BASELINE].precision, cases, options)
        del model  # each adapter has its own copy
        contest.run(checkpoint := Checkpoint(out / f".resume.{call}.safetensors"))
        if not contest.rows:
            checkpoint.state_path.unlink(missing_ok=True)
            raise InputError(f"none of the cases of {source} can be used")
        _require_rival(contest.adapters, refused := refused | contest.dropped)
        outcome = _written(contest, refused, out)
        checkpoint.state_path.unlink(missing_ok=True)
    return outcome


def _adapters(model: nn.Module, options: Options) -> tuple[dict[str, Adapter], dict[str, str]]:
    """Those that the network can take, and why it cannot take the others."""
    shared: dict[str, Any] = {"seed": options.seed, "device": options.device, "precision": options.precision}
    adapters, refused = {BASELINE: adapt(model, BASELINE, **shared)}, {}
    for name, entrant in options.entrants.items():
        try:
            adapters[name] = adapters.get(name) or adapt(model, entrant.method, **shared, **entrant.options)
        except InputError as error:
            refused[name] = str(error)
    return adapters, refused


def _require_rival(adapters: dict[str, Adapter], refused: dict[str, str]) -> None:
    if len(adapters) < 2:
        raise InputError("\n".join([f"no method is left to compare with {BASELINE}", *_left_out_lines(refused)]))


def _left_out_lines(refused: dict[str, str]) -> list[str]:
    """One for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in refused.items():
        by_reason.setdefault(reason.removeprefix(f"{name.split()[0]} "), []).append(name)
    return [f"Left out {', '.join(names)}: {reason}" for reason, names in by_reason.items()]


def _call_name(model: str, precision: str, cases: Cases, options: Options) -> str:
    """The same for as long as an interrupted call's results hold."""
    stamps: list[object] = [model, precision, cases.encoding, options.entrants, options.framing, options.seed]
    for case in cases.listed:
        files = [*case.images, *files_of(case.whole_mask)]
        stamps.append([case.domain, case.patient, [str(file.resolve()) for file in files]])
        with suppress(OSError):
            stamps.append(fingerprint(files))
    return hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:16]


def _written(contest: Contest, refused: dict[str, str], out: Path) -> Outcome:
    standings = Standings(contest.rows, list(contest.cases.task.regions))
    skipped = [*contest.cases.unpaired, *contest.left_out.problems]
    notes = _left_out_lines(refused)
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'file')}; {out / VERDICT} says why.")
    text = "\n\n".join("\n".join(lines) for lines in (standings.lines(), notes, standings.advice()) if lines)
    methods = standings.table.reset_index().replace({math.nan: None}).to_dict("records")
    for name, rows in {SCORES: contest.rows, METHODS: methods}.items():
        columns = list(dict.fromkeys(column for row in rows for column in row))
        with written_whole(out / name) as partial:
            write_table(partial, columns, (list(map(row.get, columns)) for row in rows))
    lines = "\n".join([text, *(f"skipped {problem}" for problem in skipped), ""])
    write_text(out / VERDICT, lines.encode(errors="backslashreplace").decode())
    return Outcome(text, len(skipped))
