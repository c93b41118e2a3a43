"""Teaches and scores an encoder's heads. An example teaches the heads that it has labels for."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from emotone.engine._model.reader_input import Heads, Passage
from emotone.train._loop import by_length

_SMOOTHING = {"emotion": 0.05, "next_emotion": 0.05}
_VALIDATION_SIZE = 500
_ABOUT_A_TOKEN = re.compile(r"\w{1,10}|\S")

Labels = dict[str, tuple[str, ...]]
"""For some heads, the labels of which one is right."""


@dataclass(frozen=True)
class Example:
    passage: Passage
    labels: Labels
    weight: float = 1


class Reads(Protocol):
    @property
    def labels(self) -> Heads: ...

    def read(self, passages: Sequence[Passage]) -> dict[str, Tensor]:
        """Each head's log-probabilities."""


Batch = list[Example]
HeldOut = Mapping[str, tuple[tuple[str, ...], list[Example]]]
"""For each source: the heads to score on it, and its examples."""


def batched(pool: Sequence[Example], size: int, rng: random.Random) -> list[Batch]:
    def length(example: Example) -> int:
        return sum(1 + len(_ABOUT_A_TOKEN.findall(text)) for text in (example.passage.text, *example.passage.earlier))

    return by_length(pool, length, size, rng)


def loss(reader: Reads, batch: Batch) -> Tensor:
    total = torch.zeros(())
    for head, scores, right, weights in _scored(reader, batch):
        smoothing = _SMOOTHING.get(head, 0)
        total = total + (weights * ((1 - smoothing) * _surprise(scores, right) - smoothing * scores.mean(-1))).sum()
    return total / len(batch)


def validate(reader: Reads, held_out: HeldOut, batch_size: int) -> dict[str, float]:
    """The accuracy of each head on each source, and the mean of their losses."""
    rng = random.Random(0)
    losses: dict[str, list[float]] = defaultdict(list)
    hits: dict[str, list[float]] = defaultdict(list)
    for source, (heads, examples) in held_out.items():
        for batch in batched(rng.sample(examples, min(len(examples), _VALIDATION_SIZE)), batch_size, rng):
            for head, scores, right, _ in _scored(reader, batch):
                if head in heads:
                    losses[f"{source}.{head}"] += _surprise(scores, right).tolist()
                    hits[f"{source}.{head}"] += right.gather(-1, scores.argmax(-1, keepdim=True))[:, 0].tolist()
    mean_loss = sum(sum(values) / len(values) for values in losses.values()) / len(losses)
    return {"loss": mean_loss} | {name: sum(values) / len(values) for name, values in sorted(hits.items())}


def _scored(reader: Reads, batch: Batch) -> Iterator[tuple[str, Tensor, Tensor, Tensor]]:
    """For each head: its log-probabilities, the right labels and the weights, of the examples that teach it."""
    for head, scores in reader.read([example.passage for example in batch]).items():
        if rows := [row for row, example in enumerate(batch) if head in example.labels]:
            right = [[label in batch[row].labels[head] for label in reader.labels[head]] for row in rows]
            weights = [batch[row].weight for row in rows]
            yield head, scores[rows], scores.new_tensor(right).bool(), scores.new_tensor(weights)


def _surprise(scores: Tensor, right: Tensor) -> Tensor:
    """Cross-entropy, where any of several labels may be right."""
    return -scores.masked_fill(~right, float("-inf")).logsumexp(-1)
