"""A situation's emotion, of 32, on EmpatheticDialogues' test split: python benchmarks/classifier.py DATA RUN...

A run is a classifier's or a reader's folder, or `reader` for the one that ships. With `--served` each is a model, such
as `default`, and the situation is a message that it reads with its reader and its probes.
"""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import typer
from harness import open_networks_as_served, with_interval

from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.perception import perceive
from emotone.export._shipped import RUNS, WORDS
from emotone.train._adapter import merge_adapter
from emotone.train._corpora.empathetic import read_conversations
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.estimates import share
from emotone.train._evaluation.subject import each
from emotone.train._loop import choose_device
from emotone.train._restore import restore_classifier, restore_reader

BATCH = 128


def main(data: Path, runs: list[str], split: str = "test", served: bool = False) -> None:
    conversations = read_conversations(Corpora(data, downloads=data), split)
    conversations.sort(key=lambda conversation: len(conversation.situation))
    texts = [conversation.situation for conversation in conversations]
    for name in runs:
        guesses = asyncio.run(_as_served(name, texts)) if served else _classified(RUNS.get(name, Path(name)), texts)
        hits = [guess == told.emotion for guess, told in zip(guesses, conversations, strict=True)]
        print(f"{name}, {split}: {with_interval(share(hits))} percent of {len(hits)} situations")


async def _as_served(name: str, texts: Sequence[str]) -> list[str]:
    async with open_networks_as_served(name) as model:

        async def read(text: str) -> str:
            turns = (Turn("user", text),)
            async with model.generator.read(Request(turns), candidates=1) as prefill:
                return max(EMOTIONS, key=perceive(model.reader, turns, prefill.probes).emotions.__getitem__)

        return await each(name, read, texts)


@torch.no_grad()
def _classified(run: Path, texts: Sequence[str]) -> list[str]:
    score = _open(run)
    batches = (score(texts[start : start + BATCH]) for start in range(0, len(texts), BATCH))
    return [EMOTIONS[guess] for scores in batches for guess in scores.argmax(-1).tolist()]


def _open(run: Path) -> Callable[[Sequence[str]], torch.Tensor]:
    device = choose_device("auto")
    if Provenance.read(run).network == "classifier":
        merge_adapter(classifier := restore_classifier(run).to(device))
        return classifier
    merge_adapter(reader := restore_reader(run, WORDS).to(device))
    # No situation is neutral, which is the reader's last label.
    return lambda texts: reader.read([Passage(text) for text in texts])["emotion"][:, : len(EMOTIONS)]


if __name__ == "__main__":
    typer.run(main)
