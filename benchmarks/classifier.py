"""A situation's emotion, of 32, on EmpatheticDialogues' test split: python benchmarks/classifier.py DATA RUN...

A run is a classifier's or a reader's folder, or `reader` for the one that ships.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import typer
from harness import with_interval

from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import Passage
from emotone.export._shipped import RUNS, WORDS
from emotone.train._adapter import merge_adapter
from emotone.train._corpora.empathetic import read_conversations
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.estimates import share
from emotone.train._loop import choose_device
from emotone.train._restore import restore_classifier, restore_reader

BATCH = 128


@torch.no_grad()
def main(data: Path, runs: list[str], split: str = "test") -> None:
    conversations = read_conversations(Corpora(data, downloads=data), split)
    conversations.sort(key=lambda conversation: len(conversation.situation))
    for name in runs:
        score, hits = _open(RUNS.get(name, Path(name))), []
        for start in range(0, len(conversations), BATCH):
            batch = conversations[start : start + BATCH]
            guesses = score([conversation.situation for conversation in batch]).argmax(-1).tolist()
            hits += [EMOTIONS[guess] == each.emotion for guess, each in zip(guesses, batch, strict=True)]
        print(f"{name}, {split}: {with_interval(share(hits))} percent of {len(hits)} situations")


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
