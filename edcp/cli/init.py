"""`edcp init`: lay out the pipeline in a folder."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")],
    force: Annotated[bool, typer.Option("--force", help="Replace files that are already there.")] = False,
) -> None:
    """Lay out the pipeline in a folder of your own."""
    from edcp.pipeline.project import lay_out

    lay_out(folder, force)
    print(f"The pipeline is in {folder}. It needs the package's `pipeline` extra. Run the demo there with:")
    print("  snakemake --cores all --resources gpu=1")
