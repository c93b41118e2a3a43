"""The `train` and `export` commands. They import PyTorch only when they run."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_cache_path

from emotone.engine._errors import TrainingError
from emotone.export._shipped import RUNS


def train(
    recipe: Annotated[str, typer.Argument(help="reader, small, default, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="The run's folder.", file_okay=False)],
    data: Annotated[Path | None, typer.Option(help="A folder of corpora. Without it they are downloaded.")] = None,
    minutes: Annotated[float | None, typer.Option(help="The time budget, instead of the recipe's.", min=0.01)] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")] = False,
) -> None:
    """Train a recipe."""
    require_training_extra()
    from emotone.train._corpora.sources import Corpora
    from emotone.train._recipe import load_recipe

    chosen = load_recipe(recipe)
    if minutes is not None:
        chosen = chosen.model_copy(update={"minutes": minutes})

    from emotone.train import _train

    state = _train.train(
        chosen, out, Corpora(data, user_cache_path("emotone") / "corpora"), shipped=RUNS, resume=resume
    )
    typer.echo(f"Trained for {state.step} steps, to a validation loss of {state.best['loss']:.3f}.")
    typer.echo(f"Next: emotone export {out} --out BUNDLE")


def export(
    run: Annotated[Path, typer.Argument(help="A folder that `emotone train` wrote.")],
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
    reference: Annotated[bool, typer.Option("--reference", help="Add optimum's own fp32 decoder graph.")] = False,
) -> None:
    """Write a trained run as a bundle that the bot can serve."""
    require_training_extra()
    from emotone.export._export import export_run

    export_run(run, out, reference=reference)
    typer.echo(f"Next: emotone chat --model {out}")


def require_training_extra() -> None:
    if not all(
        find_spec(package) for package in ("torch", "transformers", "peft", "optimum", "feedparser", "sacrebleu")
    ):
        raise TrainingError('This command needs the training extra. In a clone, run: pip install ".[train]"')
    # optimum holds transformers below the version that peft would like.
    warnings.filterwarnings("ignore", "Support for Transformers", FutureWarning)
