"""The ten long chats of a full `emotone eval`, alone: how many replies are blank, cut off or repeated.

python benchmarks/chats.py MODEL DATA chats.txt
"""

import asyncio
from pathlib import Path

import typer
from harness import open_networks_as_served

from emotone.engine._model.options import InferenceOptions
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.chats import measure_chats
from emotone.train._evaluation.report import Corpus
from emotone.train._evaluation.sizes import Sizes
from emotone.train._evaluation.subject import Findings, Subject


async def measure(name: str, data: Path) -> Findings:
    sizes = Sizes.of(None, quick=False)
    corpus = Corpus.read(Corpora(data, data), sizes.contexts)
    async with open_networks_as_served(name) as model:
        return await measure_chats(Subject(model, InferenceOptions.candidates), corpus.test, sizes)


def main(model: str, data: Path, transcript: Path) -> None:
    findings = asyncio.run(measure(model, data))
    lines = [f"{answer.context[-1]}\n{answer.source}> {answer.text}\n" for answer in findings.replies["chats"]]
    transcript.write_text("".join(lines), encoding="utf-8")
    for fault, share in findings.tables["chats"]["served"].items():
        print(f"{fault}: {share.value:.1%} of {share.n}")


if __name__ == "__main__":
    typer.run(main)
