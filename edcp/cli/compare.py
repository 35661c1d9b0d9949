"""`edcp compare`: which method helps on labelled cases."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from edcp import process
from edcp.adaptation.catalogue import method_names
from edcp.cli import model_options, stream_options
from edcp.cli.check import EncodingOption
from edcp.errors import InputError

CONTROLS = ("background", "views")


@model_options.opens_a_model
def compare(
    model: model_options.Model,
    cases: Annotated[Path, Argument(metavar="CASES", help="A manifest, or a folder of scans and their masks.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the scores and the verdict.")],
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help='A method to try, perhaps with options: "norm share=1". May be repeated. By default all.',
        ),
    ] = None,
    references: Annotated[Path | None, Option(metavar="FOLDER", help="The masks, if CASES holds only scans.")] = None,
    domain: Annotated[str | None, Option(metavar="NAME", help="Take only the cases of this domain.")] = None,
    encoding: EncodingOption = None,
    framing: stream_options.Framing = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier comparison.")] = False,
    opening: model_options.Opening = model_options.AS_SAVED,
    seed: stream_options.Seed = 0,
    device: stream_options.Device = None,
    precision: stream_options.Precision = "auto",
) -> None:
    """Run the methods on labelled cases, and say which to use."""
    named = map(_words, method or [name for name in method_names() if name not in CONTROLS])
    wanted = {shlex.join(words): (words[0], stream_options.method_options(words[0], words[1:])) for words in named}

    with process.importing():
        from edcp.comparing import run

    process.tune_process()
    loading = opening.keywords()
    entrants = {name: run.Entrant(*entrant) for name, entrant in wanted.items()}
    options = run.Options(
        entrants,
        references,
        domain,
        encoding,
        framing,
        overwrite,
        opening.constructor,
        seed,
        device,
        precision,
        loading,
    )
    outcome = run.compare(model, cases, out, options)
    print(outcome.text)
    if outcome.skipped:
        raise typer.Exit(1)


def _words(method: str) -> list[str]:
    try:
        return shlex.split(method) or [method]
    except ValueError as error:
        raise InputError(f"--method {method}: {error}") from error
