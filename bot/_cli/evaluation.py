"""The `eval` command. It imports PyTorch only for a report."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_cache_path

from emotone.bot._cli.training import require_training_extra
from emotone.export import ShippedModels


def evaluate(
    out: Annotated[Path, typer.Option(help="The folder of the report, or of the sheet and its key.", file_okay=False)],
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL", help="A shipped model or a bundle. A sheet takes several.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of corpora. Without it they are downloaded.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A rough look, in minutes.")] = False,
    contexts: Annotated[
        int | None, typer.Option(min=2, help="How many to sample. Unset: 500, or for a sheet every held-out message.")
    ] = None,
    sheet: Annotated[bool, typer.Option("--sheet", help="Write a sheet for blind rating, not a report.")] = False,
    development: Annotated[
        bool, typer.Option("--development", help="For a sheet: the messages to tune on, not the test's.")
    ] = False,
    score: Annotated[Path | None, typer.Option(help="Score this filled sheet, by the key in --out.")] = None,
    config_file: Annotated[Path | None, typer.Option("--config", help="The config that the model runs under.")] = None,
) -> None:
    """Measure a model as it is served, or write and score a sheet for blind rating."""
    models = list(dict.fromkeys(models or ()))
    if score and (models or sheet):
        raise typer.BadParameter("--score takes only the filled sheet and --out.")
    if not score and not models:
        raise typer.BadParameter("Name a model, such as small.")
    if len(models) > 1 and not sheet:
        raise typer.BadParameter("A report is of one model. Run the command for each, or add --sheet.")
    require_training_extra("matplotlib", "sacrebleu", "sklearn")
    from emotone.bot._cli.logs import configure_logging
    from emotone.bot._config.loading import load_config
    from emotone.train import Corpora, make_report, make_sheet, score_sheet

    if score:
        return typer.echo(score_sheet(score, out))
    config = load_config(config_file)
    configure_logging(config.log.level, config.secrets)
    shipped, cache = ShippedModels(config.bundles), user_cache_path("emotone")
    if sheet:
        work = make_sheet(models, shipped, config.inference, out, contexts, quick, development)
    else:
        corpora = Corpora(data, cache / "corpora")
        work = make_report(models[0], shipped, config.inference, out, corpora, cache / "judges", contexts, quick)
    return typer.echo(asyncio.run(work))
