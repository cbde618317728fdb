"""The `train` command."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from .options import Data, Device, Threads


def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe's name, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="A new folder for the run.")],
    data: Data = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change one key of the recipe."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Train a model, and print the validation metrics of its best epoch."""
    from ..train import training
    from ..train.recipe import load_recipe
    from ..train.torch_setup import tune_process

    tune_process()
    chosen = load_recipe(recipe, overrides or ())
    best = training.train(chosen, data, out, resume=resume, device=device, threads=threads)
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0":  # Under torchrun.
        print(json.dumps(best))
