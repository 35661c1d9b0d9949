"""`edcp segment`: masks for files or folders of scans."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from edcp import process
from edcp.adaptation.catalogue import DEFAULT_METHOD
from edcp.cli import model_options, stream_options
from edcp.cli.check import EncodingOption


@model_options.opens_a_model
def segment(
    model: model_options.Model,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Pictures, NIfTI, DICOM, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the masks and summary.csv.")],
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"Try edcp-plus; source does not adapt.  [default: that of DIR's masks, or {DEFAULT_METHOD}]",
        ),
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of the method; may be repeated.")
    ] = None,
    state: Annotated[Path | None, Option(metavar="FILE", help="Carry the adaptation between calls.")] = None,
    overlays: Annotated[bool, Option("--overlays", help="Also draw each mask on its scan.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write each region's probability map.")] = False,
    dicom_seg: Annotated[bool, Option("--dicom-seg", help="Also write a DICOM SEG for each DICOM input.")] = False,
    review: Annotated[bool, Option("--review", help="Also write review.html, a page that shows the scans.")] = False,
    references: Annotated[
        Path | None, Option(help="Score against these masks: a folder, or a CSV file with the columns image and mask.")
    ] = None,
    encoding: EncodingOption = None,
    framing: stream_options.Framing = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Segment again what is done, replacing its files.")] = False,
    part: Annotated[str, Option(metavar="I/N", help="Take the Ith of N shares; parts may run at once.")] = "1/1",
    opening: model_options.Opening = model_options.AS_SAVED,
    seed: stream_options.Seed = 0,
    device: stream_options.Device = None,
    precision: stream_options.Precision = "auto",
    exact: Annotated[bool, Option("--exact", help="Take no shortcut: float32, and every mirror image.")] = False,
) -> None:
    """Segment scans, and with --method adapt to them on the way."""
    from edcp.segmenting.own_method import own_method
    from edcp.segmenting.parts import Part

    is_named = method is not None
    if method is None:
        method, own_options = own_method(out) or (DEFAULT_METHOD, [])
        option = option or own_options
        if method != DEFAULT_METHOD or own_options:
            print(f"Going on with the method of the masks in {out}: {' '.join([method, *option])}")
    method_options, share = stream_options.method_options(method, option or []), Part.parse(part)

    with process.importing():
        from edcp.segmenting import run

    process.tune_process()
    options = run.Options(
        method=method,
        method_options=method_options,
        state=state,
        overlays=overlays,
        probabilities=probabilities,
        dicom_seg=dicom_seg,
        review=review,
        references=references,
        encoding=encoding,
        framing=framing,
        overwrite=overwrite,
        seed=seed,
        device=device,
        precision=precision,
        exact=exact,
        part=share,
        constructor=opening.constructor,
        loading=opening.keywords(),
    )
    outcome = run.segment(model, inputs, out, options)
    print(f"{outcome.segmented} segmented, {outcome.already_done} already done, {len(outcome.problems)} skipped: {out}")
    if review:
        print(f"To review the masks, open {out / 'review.html'} in a browser.")
    if method == "source" and not is_named:
        print("The model was not adapted. `edcp compare` tells from labelled cases whether a --method would help.")
    if outcome.problems:
        raise typer.Exit(1)
