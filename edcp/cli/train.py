"""`edcp train`: one source network from a manifest."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edcp.cli.check import EncodingOption
from edcp.errors import InputError


def train(
    manifest: Annotated[Path, typer.Argument(help="A CSV file with the columns image and mask, and maybe domain.")],
    task: Annotated[str, typer.Option(help="fundus, brats, heart or a task's YAML file.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    domain: Annotated[str | None, typer.Option(help="The domain to train on, if there are several.")] = None,
    recipe: Annotated[
        Literal["plain", "moderate", "strong"], typer.Option(help="How much appearance is varied.")
    ] = "strong",
    steps: Annotated[int, typer.Option(min=1)] = 1000,
    batch_size: Annotated[int | None, typer.Option(min=2, help="[default: 8, or 2 volumes]")] = None,
    learning_rate: Annotated[float, typer.Option(min=1e-9, max=1)] = 1e-3,
    size: Annotated[
        int | None, typer.Option(min=32, help="The input's or window's side, in place of the task's.")
    ] = None,
    validation: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of patients to hold out and score; 0 trains on all.")
    ] = 0.15,
    encoder: Annotated[str, typer.Option(help="imagenet (downloaded), random, or a safetensors file.")] = "imagenet",
    encoding: EncodingOption = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.  [default: CUDA where present]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model file if it exists.")] = False,
) -> None:
    """Train a source network on one domain. If it is stopped, the same command goes on."""
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists: name a new file, or pass --overwrite to replace a model")
    from edcp.process import tune_process
    from edcp.segmenting.validation import mean_dice
    from edcp.tasks import load_task
    from edcp.training import loop
    from edcp.training.from_manifest import source_of
    from edcp.training.settings import Training, require_trainable

    tune_process()
    chosen = load_task(task)
    axes = chosen.preprocessing.spatial_dims
    if size:
        chosen = chosen.sized(size)
    require_trainable(chosen)
    training = Training(
        recipe=recipe,
        steps=steps,
        batch_size=batch_size or (8 if axes == 2 else 2),
        learning_rate=learning_rate,
        encoder=encoder,
        seed=seed,
    )
    with source_of(manifest, chosen, out, domain, encoding, validation) as (store, trained, held_out):
        loop.train(store, trained, chosen, training, out, device)
        if not held_out:
            print(
                f"Wrote {out}, trained on {len(trained)} cases." + " Too few patients to validate." * bool(validation)
            )
            return
        print(
            f"Wrote {out}, trained on {len(trained)} of {len(trained) + len(held_out)} cases; --validation 0 takes all."
        )
        scores = ", ".join(f"{region} {dice:.3f}" for region, dice in mean_dice(out, held_out, device).items())
        print(f"Validation Dice on the other {len(held_out)}: {scores}.")
