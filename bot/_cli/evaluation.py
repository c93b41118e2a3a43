"""The `eval` command. It imports PyTorch only for a report."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_cache_path

from emotone.bot._cli.training import require_training_extra
from emotone.export._shipped import ShippedModels

if TYPE_CHECKING:
    from emotone.bot._config.sections import Config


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
    if score:
        return _score(score, out)
    from emotone.bot._cli.logs import configure_logging
    from emotone.bot._config.loading import load_config

    config = load_config(config_file)
    configure_logging(config.log.level, config.secrets)
    if sheet:
        return asyncio.run(_sheet(models, config, out, contexts, quick, development))
    return asyncio.run(_report(models[0], config, out, data, contexts, quick))


async def _report(name: str, config: "Config", out: Path, data: Path | None, contexts: int | None, quick: bool) -> None:
    from emotone.train._evaluation.folder import check_writable, write_files

    _check(name, config)
    check_writable(out)

    from emotone.engine import open_networks
    from emotone.train._corpora.sources import Corpora
    from emotone.train._evaluation import display, page, plot, report
    from emotone.train._evaluation.sizes import Sizes

    cache, sizes = user_cache_path("emotone"), Sizes.of(contexts, quick=quick)
    corpus = report.Corpus.read(Corpora(data, cache / "corpora"), sizes.contexts)
    async with open_networks(name, ShippedModels(config.bundles), config.inference) as model:
        result = await report.evaluate(name, model, config.model.options, corpus, sizes, cache / "judges")
    write_files(out, {"report.json": result.model_dump_json(indent=1)})
    write_files(out, {"report.html": page.page(result), page.PLOT_FILE: plot.confusion_png(result.confusion)})
    display.print_grids(list(display.result_grids(result.results).values()))
    typer.echo(f"The notes, the plot and the samples are in {out / 'report.html'}")


async def _sheet(
    names: list[str], config: "Config", out: Path, contexts: int | None, quick: bool, development: bool
) -> None:
    from emotone.engine import open_responder
    from emotone.train._evaluation import sheet
    from emotone.train._evaluation.held_out import sheet_trials
    from emotone.train._evaluation.ratings import RATINGS
    from emotone.train._evaluation.sizes import QUICK_CONTEXTS

    for name in names:
        _check(name, config)
    sheet.check_unused(out)
    trials = sheet_trials("development" if development else "test", contexts or (QUICK_CONTEXTS if quick else None))
    entries = []
    for name in names:
        async with open_responder(name, ShippedModels(config.bundles), config.inference) as responder:
            entries += await sheet.answer_all(name, responder, trials)
        del responder  # Frees this model before the next one loads.
    sheet.write_sheet(entries, out)
    path = out / sheet.SHEET_FILE
    typer.echo(f"Rate the {len(entries)} replies in {path} as {', '.join(RATINGS)}. Keep {sheet.KEY_FILE} unseen.")
    typer.echo(f"Next: emotone eval --score {path} --out {out}")


def _score(sheet: Path, out: Path) -> None:
    from emotone.train._evaluation.display import print_grids
    from emotone.train._evaluation.folder import write_files
    from emotone.train._evaluation.scores import SCORES_FILE, score, score_grids

    scores = score(sheet, out)
    write_files(out, {SCORES_FILE: scores.model_dump_json(indent=1)})
    print_grids(score_grids(scores))
    typer.echo(f"{scores.rated} replies are rated and {scores.unrated} are not. The figures are in {out / SCORES_FILE}")


def _check(name: str, config: "Config") -> None:
    """Check the names first, so that a mistyped one does not fail only after the others have run."""
    from emotone.engine import check_model

    check_model(name, ShippedModels(config.bundles), config.model.options)
