"""What `emotone eval` does. Each function returns what to tell the user, and only a report imports PyTorch."""

from collections.abc import Sequence
from pathlib import Path

from emotone.engine._model.loading import Catalogue, check_model, open_networks
from emotone.engine._model.options import InferenceOptions
from emotone.engine._respond.responder import open_responder
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation import sheet
from emotone.train._evaluation.display import print_grids, result_grids
from emotone.train._evaluation.folder import check_writable, write_files
from emotone.train._evaluation.held_out import sheet_trials
from emotone.train._evaluation.ratings import RATINGS
from emotone.train._evaluation.scores import SCORES_FILE, score, score_grids
from emotone.train._evaluation.sizes import QUICK_CONTEXTS, Sizes


async def make_report(
    name: str,
    shipped: Catalogue,
    options: InferenceOptions,
    out: Path,
    corpora: Corpora,
    judges: Path,
    contexts: int | None,
    quick: bool,
) -> str:
    """`judges` is the folder where the fitted judge is kept."""
    check_model(name, shipped, options)
    check_writable(out)

    from emotone.train._evaluation import page, plot, report

    sizes = Sizes.of(contexts, quick=quick)
    corpus = report.Corpus.read(corpora, sizes.contexts)
    async with open_networks(name, shipped, options) as model:
        result = await report.evaluate(name, model, options, corpus, sizes, judges)
    write_files(out, {"report.json": result.model_dump_json(indent=1)})
    write_files(out, {"report.html": page.page(result), page.PLOT_FILE: plot.confusion_png(result.confusion)})
    print_grids(list(result_grids(result.results).values()))
    return f"The notes, the plot and the samples are in {out / 'report.html'}"


async def make_sheet(
    names: Sequence[str],
    shipped: Catalogue,
    options: InferenceOptions,
    out: Path,
    contexts: int | None,
    quick: bool,
    development: bool,
) -> str:
    for name in names:  # First, so that a mistyped name does not fail only after the others have run.
        check_model(name, shipped, options)
    sheet.check_unused(out)
    trials = sheet_trials("development" if development else "test", contexts or (QUICK_CONTEXTS if quick else None))
    entries = []
    for name in names:
        async with open_responder(name, shipped, options) as responder:
            entries += await sheet.answer_all(name, responder, trials)
        del responder  # Frees this model before the next one loads.
    sheet.write_sheet(entries, out)
    path = out / sheet.SHEET_FILE
    return (
        f"Rate the {len(entries)} replies in {path} as {', '.join(RATINGS)}. Keep {sheet.KEY_FILE} unseen.\n"
        f"Next: emotone eval --score {path} --out {out}"
    )


def score_sheet(filled: Path, out: Path) -> str:
    scores = score(filled, out)
    write_files(out, {SCORES_FILE: scores.model_dump_json(indent=1)})
    print_grids(score_grids(scores))
    return f"{scores.rated} replies are rated and {scores.unrated} are not. The figures are in {out / SCORES_FILE}"
