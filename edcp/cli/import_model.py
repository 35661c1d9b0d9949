"""`edcp import`: one model file from another tool's files."""

from pathlib import Path
from typing import Annotated

from typer import Option

from edcp import process
from edcp.cli import model_options
from edcp.errors import InputError
from edcp.networks.recognise import is_model_file


@model_options.opens_a_model
def import_model(
    model: model_options.Model,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    source_scans: Annotated[
        Path | None,
        Option(metavar="DIR", help="Unlabelled scans of the training site, to adapt and to judge masks by."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model file that is there.")] = False,
    opening: model_options.Opening = model_options.AS_SAVED,
) -> None:
    """Write one model file that needs none of the model's own files."""
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another name, or pass --overwrite")
    with process.importing():
        from edcp.networks.loading import load_model
        from edcp.networks.model_file import save_model, training_of

    if out.exists() and not is_model_file(out):
        raise InputError(f"{out} is not a model file of edcp, so it is not replaced; choose another name")
    network = load_model(model, opening.constructor, **opening.keywords())
    if source_scans:
        from edcp.inference.profile import measure_profile
        from edcp.inference.source import measure_source
        from edcp.quality.profile import FEWEST_CASES, carried_profile
        from edcp.segmenting.source_scans import prepared_scans

        measure_source(network, prepared_scans(network, source_scans))
        if not (carried_profile(network) or measure_profile(network, prepared_scans(network, source_scans))):
            print(f"With {FEWEST_CASES} scans or more, the model would also get a profile to judge its masks by")
    save_model(network, out, training=training_of(model) if is_model_file(model) else None)
    print(f"Wrote {out}, for the regions {', '.join(vars(network)['task'].regions)}")
