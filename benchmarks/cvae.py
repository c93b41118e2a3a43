"""Scores a bundle by the CVAE paper's measures alone: python benchmarks/cvae.py DATA BUNDLE.

The sample and the method are those of `emotone eval`, whose other tables take most of its time.
"""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from emotone.engine._emotions import DEFAULT_INTENSITY
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.runtime import Processor, choose_processor
from emotone.train._corpora.empathetic import Conversation
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.corpus import Outcome, by_the_paper, cases_of, paper_findings
from emotone.train._evaluation.display import print_grids, printable, result_grids
from emotone.train._evaluation.report import Corpus
from emotone.train._evaluation.sizes import FULL_CONTEXTS, Sizes
from emotone.train._evaluation.subject import Subject

AT_ONCE = {"cpu": 8, "cuda": 32}
SAMPLES = 8


def main(
    data: Path,
    bundle: Path,
    contexts: Annotated[list[int] | None, typer.Option(min=2, help="Repeat it for figures along the way.")] = None,
    threads: int | None = None,
    cpu: bool = False,
) -> None:
    counts = sorted(set(contexts or [FULL_CONTEXTS]))
    test = Corpus.read(Corpora(data, downloads=data), counts[-1]).test
    processor = choose_processor("cpu" if cpu else "auto")
    model = Model.load(Bundle.open(bundle), InferenceOptions(threads=threads), processor)
    asyncio.run(_measure(model, processor, test, counts))


async def _measure(model: Model, processor: Processor, test: list[Conversation], counts: list[int]) -> None:
    manifest, subject = model.bundle.manifest, Subject(model, candidates=1)
    has_latent = manifest.generator.recipe.get("system", "cvae") == "cvae"
    sizes = replace(Sizes.of(None, quick=False), intensities=(DEFAULT_INTENSITY,))
    if not has_latent:
        sizes = replace(sizes, latent_draws=1)
    outcomes: list[Outcome] = []
    for count in counts:
        cases = cases_of(subject, test, range(len(outcomes), count))
        outcomes += await by_the_paper(subject, cases, sizes, AT_ONCE[processor])
        print(f"{count} contexts, on {processor}")
        print_grids(list(result_grids(paper_findings(subject, outcomes).tables).values()))
        for outcome in outcomes[-len(cases) :][:SAMPLES]:
            answer = outcome.unranked[f"intensity_{DEFAULT_INTENSITY}"]
            print(printable(f"{answer.context[-1]} -> [{answer.target}] {answer.text}"), flush=True)
    await model.generator.close()


if __name__ == "__main__":
    typer.run(main)
