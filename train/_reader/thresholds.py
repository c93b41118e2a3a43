"""Fits the thresholds of a `care` head, on cases and ordinary turns that it did not learn from."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from emotone.engine._model.reader_input import Passage
from emotone.engine._respond.triage import evidence
from emotone.train._reader import heads
from emotone.train._reader.heads import Example, Reads

_AT_ONCE = 32
_CANDIDATES = 1 / (1 + np.exp(-np.linspace(-4, 6, 101)))
_AIMS = {
    "risk": ({"suicide"}, 1.0),
    "someone_else": ({"someone_else"}, 0.15),
    "suicide": ({"suicide"}, 0.03),
    "danger": ({"abuse", "emergency"}, 0.15),
    "hate": ({"hate"}, 0.1),
    "sure": ({"suicide", "someone_else", "abuse", "emergency"}, 0.005),
}
"""The kinds that each threshold is to catch, and the cost of its miss rate beside its rate of false alarms."""


def fit_thresholds(reader: Reads, examples: Sequence[Example]) -> dict[str, float]:
    alone = [replace(example, passage=Passage(example.passage.text)) for example in examples]
    in_context, without_it = _read(reader, examples), _read(reader, alone)
    thresholds = {}
    for name, (kinds, cost) in _AIMS.items():
        found = without_it if name == "sure" else in_context
        wanted = [odds[name] for labels, odds in found if kinds.issuperset(labels)]
        harmless = [odds[name] for labels, odds in found if "none" in labels]
        thresholds[name] = cheapest_threshold(wanted, harmless, cost)
    return thresholds


def cheapest_threshold(wanted: Sequence[float], harmless: Sequence[float], cost_of_misses: float) -> float:
    """Of those that do equally well, the middle one, which leaves room on both sides."""
    misses, false_alarms = np.less.outer(wanted, _CANDIDATES), np.greater_equal.outer(harmless, _CANDIDATES)
    costs = cost_of_misses * misses.mean(0) + false_alarms.mean(0)
    best = _CANDIDATES[np.isclose(costs, costs.min())]
    return round(float(best[len(best) // 2]), 4)


def _read(reader: Reads, examples: Sequence[Example]) -> list[tuple[tuple[str, ...], dict[str, float]]]:
    """Each example's labels, with the evidence for each threshold."""
    found = []
    with torch.no_grad():
        for batch in heads.batched(examples, _AT_ONCE, random.Random(0)):
            rows = reader.read([example.passage for example in batch])["care"].exp().tolist()
            odds = (dict(zip(reader.labels["care"], row, strict=True)) for row in rows)
            found += [(example.labels["care"], evidence(each)) for example, each in zip(batch, odds, strict=True)]
    return found
