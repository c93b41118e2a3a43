"""Scores detectors, or readers, on DailyDialog's whole splits: python benchmarks/detector.py DATA RUN...

Each run after the first is also compared with the first, dialogue by dialogue.
"""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
import typer
from harness import with_interval
from sklearn.metrics import accuracy_score, f1_score

from emotone.engine._model.daily_labels import DAILY_EMOTIONS
from emotone.engine._model.reader_input import DETECTOR_HEADS
from emotone.export._shipped import RUNS, WORDS
from emotone.train._adapter import merge_adapter
from emotone.train._corpora import daily
from emotone.train._corpora.daily import DailyDialogue
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.estimates import difference, jackknife
from emotone.train._loop import choose_device, mixed_precision
from emotone.train._papers.detector_task import from_daily
from emotone.train._reader.heads import batched
from emotone.train._reader.network import Reader
from emotone.train._restore import restore_reader

BATCH = 64
NO_EMOTION, *EMOTIONS = DAILY_EMOTIONS
MEASURES = {
    "act": ("act", accuracy_score),
    "emotion": ("daily_emotion", accuracy_score),
    "always no emotion": ("daily_emotion", lambda truths, _: truths.count(NO_EMOTION) / len(truths)),
    "micro-F1": ("daily_emotion", partial(f1_score, labels=EMOTIONS, average="micro", zero_division=0)),
    "macro-F1": ("daily_emotion", partial(f1_score, labels=EMOTIONS, average="macro", zero_division=0)),
}

Verdict = list[dict[str, tuple[str, str]]]
"""For each turn of a dialogue and each head, the true label and the predicted one."""


def main(data: Path, runs: list[str], dialogues: int | None = None) -> None:
    """With `dialogues`, it scores only a sample of so many of each split."""
    corpora, device = Corpora(data, downloads=data), choose_device("auto")
    train, validation, test = (daily.read_dialogues(corpora, split) for split in ("train", "validation", "test"))
    splits = {"validation": validation, "test without leaks": daily.without_leaks(test, train)}
    first: dict[str, list[Verdict]] = {}
    for run in runs:
        merge_adapter(detector := restore_reader(RUNS.get(run, Path(run)), WORDS).to(device))
        for split, whole in splits.items():
            drawn = random.Random(0).sample(whole, min(dialogues, len(whole))) if dialogues else whole
            with torch.no_grad(), mixed_precision(device):
                verdicts = _predict(detector, drawn)
            print(f"{run}, {split} ({len(drawn)} dialogues)")
            for name in MEASURES:
                score = partial(_score, name)
                print(f"  {name}: {with_interval(jackknife(score, verdicts, most=1))}")
                if split in first:
                    print(f"    less the first run's: {with_interval(difference(score, verdicts, first[split]))}")
            first.setdefault(split, verdicts)


def _predict(detector: Reader, dialogues: Sequence[DailyDialogue]) -> list[Verdict]:
    predicted = {}
    for batch in batched(from_daily(dialogues), BATCH, random.Random(0)):
        scores = detector.read([example.passage for example in batch])
        best = {head: scores[head].argmax(-1).tolist() for head in DETECTOR_HEADS}
        for row, example in enumerate(batch):
            predicted[example.passage] = {head: names[best[head][row]] for head, names in DETECTOR_HEADS.items()}
    return [
        [{head: (turn.labels[head][0], guess) for head, guess in predicted[turn.passage].items()} for turn in turns]
        for turns in (from_daily([dialogue]) for dialogue in dialogues)
    ]


def _score(measure: str, verdicts: Sequence[Verdict]) -> float:
    head, score = MEASURES[measure]
    return score(*zip(*(turn[head] for verdict in verdicts for turn in verdict), strict=True))


if __name__ == "__main__":
    typer.run(main)
