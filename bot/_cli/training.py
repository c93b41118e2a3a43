"""The `train` and `export` commands. They import PyTorch only when they run."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_cache_path

from emotone.engine import TrainingError
from emotone.export import RUNS

if TYPE_CHECKING:
    from emotone.train import VoiceRecipe

_NOT_SERVED = ("graph", "extractor", "finder", "detector", "classifier")


def train(
    recipe: Annotated[str, typer.Argument(help="A recipe that ships, such as voice or small, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="The run's folder.", file_okay=False)],
    data: Annotated[
        Path | None,
        typer.Option(
            help="For voice, your CSV or JSONL file. Else a folder of corpora; some can be downloaded instead."
        ),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="The time budget, instead of the recipe's.", min=0.01)] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the run's last checkpoint.")] = False,
    config_file: Annotated[Path | None, typer.Option("--config", help="The config whose model voice adapts.")] = None,
) -> None:
    """Train a recipe."""
    require_training_extra()
    from emotone.train import Corpora, VoiceRecipe, load_recipe

    chosen = load_recipe(recipe)
    if minutes is not None:
        chosen = chosen.model_copy(update={"minutes": minutes})
    if isinstance(chosen, VoiceRecipe):
        chosen = _prepare_voice(chosen, data, config_file)

    from emotone.train import train as train_recipe

    state = train_recipe(
        chosen, out, Corpora(data, user_cache_path("emotone") / "corpora"), shipped=RUNS, resume=resume
    )
    typer.echo(f"Trained for {state.step} steps, to a validation loss of {state.best['loss']:.3f}.")
    if state.stale:
        typer.echo("The last steps made that loss no better, so the run keeps earlier weights.")
    if state.step < state.planned_steps and state.stale < chosen.patience:
        typer.echo(f"The minutes ran out before step {state.planned_steps}. To go on, add --resume and more --minutes.")
    if chosen.network not in _NOT_SERVED:
        typer.echo(f"Next: emotone export {out} --out BUNDLE")


def _prepare_voice(recipe: "VoiceRecipe", data: Path | None, config_file: Path | None) -> "VoiceRecipe":
    """Check the file and choose the model now, before PyTorch's slow import."""
    from emotone.bot._config.loading import load_config
    from emotone.train import choose_start, describe, read_dialogues

    for line in describe(read_dialogues(data)):
        typer.echo(line)
    if recipe.start_from:
        typer.echo(f"This adapts {recipe.start_from}, as the recipe says.")
    elif recipe.backbone:
        typer.echo(f"This trains a new adapter for {recipe.backbone}, which has yet to learn the steering too.")
    else:
        start, reason = choose_start(load_config(config_file).model.name, RUNS)
        typer.echo(reason)
        return recipe.model_copy(update={"start_from": start})
    return recipe


def export(
    run: Annotated[Path, typer.Argument(help="A folder that `emotone train` wrote.")],
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
    reference: Annotated[bool, typer.Option("--reference", help="Add optimum's own fp32 decoder graph.")] = False,
) -> None:
    """Write a trained run as a bundle that the bot can serve."""
    require_training_extra()
    from emotone.export import export_run

    export_run(run, out, reference=reference)
    typer.echo(f"Next: emotone chat --model {out}")


def require_training_extra(*also: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "peft", "optimum", *also))):
        raise TrainingError('This command needs the training extra. In a clone, run: pip install ".[train]"')
    # optimum holds transformers below the version that peft would like.
    warnings.filterwarnings("ignore", "Support for Transformers", FutureWarning)
