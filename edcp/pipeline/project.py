"""The files that make a folder a pipeline project."""

import shutil
from pathlib import Path

from edcp.errors import InputError
from edcp.files import written_whole
from edcp.modules import PACKAGE

# A wheel carries these files (see pyproject.toml); in a checkout they lie at the top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
PATTERNS = (
    "Snakefile",
    "workflow/**/*.*",
    "config/**/*.*",
    "docs/*.md",
    "constraints.txt",
    "dvc.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
)


def lay_out(folder: Path, force: bool = False) -> None:
    copies = {file: folder / file.relative_to(TEMPLATE) for pattern in PATTERNS for file in TEMPLATE.glob(pattern)}
    taken = sorted(str(copy) for copy in copies.values() if copy.exists())
    if taken and not force:
        raise InputError(f"{', '.join(taken)}: already there; --force replaces them")
    for file, copy in copies.items():
        with written_whole(copy) as partial:
            shutil.copyfile(file, partial)
    # Snakemake looks for its default profile only beside the Snakefile.
    if not (link := folder / "profiles").exists():
        link.symlink_to("workflow/profiles", target_is_directory=True)
