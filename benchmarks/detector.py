"""Scores detectors, or readers, on DailyDialog: python benchmarks/detector.py DATA RUN..."""

import random
from pathlib import Path

import torch
import typer
from sklearn.metrics import accuracy_score, f1_score

from emotone.engine._model.daily_labels import DAILY_EMOTIONS
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import DETECTOR_HEADS
from emotone.export._shipped import WORDS
from emotone.train._adapter import merge_adapter
from emotone.train._corpora import daily
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import choose_device
from emotone.train._papers.detector_task import from_daily
from emotone.train._reader.heads import Example, batched
from emotone.train._reader.network import Reader
from emotone.train._restore import restore_reader

BATCH = 128
NO_EMOTION, *EMOTIONS = DAILY_EMOTIONS


def main(data: Path, runs: list[Path], dialogues: int = 1000) -> None:
    """Fewer dialogues are drawn by the run's seed, so that runs with one seed are scored on the same ones."""
    corpora = Corpora(data, downloads=data)
    train = daily.read_dialogues(corpora, "train")
    for run in runs:
        detector, seed = restore_reader(run, WORDS), Provenance.read(run).recipe["seed"]
        merge_adapter(detector.to(choose_device("auto")))
        for split in ("validation", "test"):
            drawn = random.Random(seed).sample(daily.read_dialogues(corpora, split), dialogues)
            predicted = _predict(detector, from_daily(drawn))
            _report(f"{run.name}, {split}", from_daily(drawn), predicted)
            if split == "test":
                _report(f"{run.name}, test without leaks", from_daily(daily.without_leaks(drawn, train)), predicted)


@torch.no_grad()
def _predict(detector: Reader, examples: list[Example]) -> dict[object, dict[str, str]]:
    predicted = {}
    for batch in batched(examples, BATCH, random.Random(0)):
        scores = detector.read([example.passage for example in batch])
        best = {head: scores[head].argmax(-1).tolist() for head in DETECTOR_HEADS}
        for row, example in enumerate(batch):
            predicted[example.passage] = {head: names[best[head][row]] for head, names in DETECTOR_HEADS.items()}
    return predicted


def _report(name: str, examples: list[Example], predicted: dict[object, dict[str, str]]) -> None:
    emotions, acts = (
        ([example.labels[head][0] for example in examples], [predicted[example.passage][head] for example in examples])
        for head in DETECTOR_HEADS
    )
    figures = {
        "act": accuracy_score(*acts),
        "emotion": accuracy_score(*emotions),
        "always no emotion": emotions[0].count(NO_EMOTION) / len(examples),
        "micro-F1": f1_score(*emotions, labels=EMOTIONS, average="micro", zero_division=0),
        "macro-F1": f1_score(*emotions, labels=EMOTIONS, average="macro", zero_division=0),
    }
    print(f"{name} ({len(examples)} turns):", ", ".join(f"{key} {100 * value:.1f}" for key, value in figures.items()))


if __name__ == "__main__":
    typer.run(main)
