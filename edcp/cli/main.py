"""The `edcp` command."""

import sys

import typer

from edcp.cli.bench import bench
from edcp.cli.check import check
from edcp.cli.compare import compare
from edcp.cli.import_model import import_model
from edcp.cli.init import init
from edcp.cli.job import job
from edcp.cli.manifest import manifest
from edcp.cli.segment import segment
from edcp.cli.train import train
from edcp.errors import InputError
from edcp.process import let_threads_sleep

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(segment)
app.command()(compare)
app.command("import")(import_model)
app.command()(init)
app.command()(manifest)
app.command()(check)
app.command()(train)
app.command()(bench)
app.command(hidden=True)(job)


@app.callback()
def describe() -> None:
    """Adapt a frozen segmentation network to a stream of unlabelled scans."""


def main() -> None:
    let_threads_sleep()
    try:
        app(prog_name="edcp")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
