"""`edcp manifest`: the table of cases, from folders of scans and masks."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from edcp.errors import InputError


def manifest(
    folders: Annotated[
        list[Path],
        Argument(metavar="FOLDER...", help="Scans and masks, or a raw data set of nnU-Net. Give one for each site."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    task: Annotated[str | None, Option(help="Names the regions and channels: a built-in task or a YAML file.")] = None,
    masks: Annotated[Path | None, Option(metavar="FOLDER", help="The masks are the files in this folder.")] = None,
    mask_word: Annotated[str | None, Option(metavar="WORD", help="The masks have this word in their path.")] = None,
    region: Annotated[
        list[str] | None,
        Option(metavar="NAME[=WORD]", help="This region's masks have this word in their path; may be repeated."),
    ] = None,
    domain: Annotated[str | None, Option(metavar="NAME", help="The name of the site.")] = None,
    patient: Annotated[
        str | None, Option(metavar="PATTERN", help="A regular expression that finds the patient in a scan's path.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the manifest that is there.")] = False,
) -> None:
    """Pair scans and masks by their names, and list them in a manifest."""
    from edcp.collecting.folders import Hints
    from edcp.collecting.run import make_manifest
    from edcp.tasks import REGION_NAME, load_task

    regions: dict[str, str] = {}
    for stated in region or []:
        name, _, word = map(str.strip, stated.partition("="))
        if not REGION_NAME.fullmatch(name) or name in regions or (word or name) in regions.values():
            raise InputError(f"--region {stated}: write NAME=WORD, with another name and word for each region")
        regions[name] = word or name
    chosen = load_task(task) if task else None
    if make_manifest(folders, out, Hints(masks, mask_word, regions), chosen, domain, patient, overwrite):
        raise typer.Exit(1)
