"""Scores a model by the CVAE paper's measures alone: python benchmarks/cvae.py DATA MODEL.

The sample and the method are those of `emotone eval`, whose other tables take most of its time.
"""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from harness import open_networks_as_served

from emotone.engine._emotions import DEFAULT_INTENSITY
from emotone.engine._model.options import InferenceOptions
from emotone.train._corpora.empathetic import Conversation
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.corpus import accuracy, by_the_paper, cases_of, paper_findings
from emotone.train._evaluation.display import print_grids, printable, result_grids
from emotone.train._evaluation.report import Corpus
from emotone.train._evaluation.sizes import FULL_CONTEXTS, Sizes
from emotone.train._evaluation.subject import Subject, each

SAMPLES = 8


def main(
    data: Path,
    model: str,
    contexts: Annotated[int, typer.Option(min=2)] = FULL_CONTEXTS,
    draws: Annotated[int, typer.Option(min=1, help="Of the latent, for the perplexity.")] = 8,
    served: Annotated[bool, typer.Option(help="Also answer with the guards and the ranking.")] = False,
) -> None:
    test = Corpus.read(Corpora(data, downloads=data), contexts).test
    sizes = replace(Sizes.of(contexts, quick=False), intensities=(DEFAULT_INTENSITY,), latent_draws=draws)
    asyncio.run(_measure(model, test, sizes, served))


async def _measure(name: str, test: list[Conversation], sizes: Sizes, served: bool) -> None:
    async with open_networks_as_served(name) as model:
        subject = Subject(model, InferenceOptions.candidates)
        if model.bundle.style.system != "cvae":
            sizes = replace(sizes, latent_draws=1)
        cases = cases_of(subject, test, range(sizes.contexts))
        findings = paper_findings(subject, await by_the_paper(subject, cases, sizes))
        if served:
            answers = await each("As served", subject.served, [case.at(DEFAULT_INTENSITY) for case in cases])
            findings.tables["emotion_accuracy"]["served"] = accuracy(subject, answers)
    print_grids(list(result_grids(findings.tables).values()))
    for answer in findings.replies[f"unranked_intensity_{DEFAULT_INTENSITY}"][:SAMPLES]:
        print(printable(f"{answer.context[-1]} -> [{answer.target}] {answer.text}"))


if __name__ == "__main__":
    typer.run(main)
