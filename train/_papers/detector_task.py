"""Trains EP-Bot's detector (section 3.2) on its own: an encoder with an emotion head and an act head."""

import math
import random
from collections.abc import Sequence

from torch import Tensor

from emotone.engine._emotions import NEUTRAL
from emotone.engine._model.reader_input import DETECTOR_HEADS, Passage
from emotone.train._corpora import daily
from emotone.train._materials import Materials
from emotone.train._reader import heads
from emotone.train._reader.heads import Batch, Example
from emotone.train._reader.network import Reader
from emotone.train._recipe import DetectorRecipe

_EMOTIONAL_ODDS = 1.5
"""How much likelier a turn with an emotion is to be drawn. Five turns in six have none."""
_CHARACTERS_A_ROW = 200
"""A batch of longer passages is split, or the few longest would set the memory that a run needs."""


def from_daily(dialogues: Sequence[daily.DailyDialogue]) -> list[Example]:
    """Each turn after the one before it, as in the paper's figure 3."""
    return [
        Example(
            Passage(turn.text, (dialogue[number - 1].text,) if number else ()),
            {"daily_emotion": (turn.emotion,), "act": (turn.act,)},
        )
        for dialogue in dialogues
        for number, turn in enumerate(dialogue)
    ]


def draw(examples: Sequence[Example], count: int, rng: random.Random) -> list[Example]:
    """A weighted sample, without replacement."""

    def arrival(example: Example) -> float:
        return rng.expovariate(1 if NEUTRAL in example.labels["daily_emotion"] else _EMOTIONAL_ODDS)

    return sorted(examples, key=arrival)[:count]


def _split(batch: Batch) -> list[Batch]:
    longest = max(len(example.passage.text) + sum(map(len, example.passage.earlier)) for example in batch)
    parts = min(len(batch), math.ceil((longest + 1) / _CHARACTERS_A_ROW))
    return [batch[first::parts] for first in range(parts)]


class DetectorTask:
    def __init__(self, recipe: DetectorRecipe, materials: Materials) -> None:
        self._recipe = recipe
        self._train, self._held_out = (
            from_daily(daily.read_dialogues(materials.corpora, split)) for split in ("train", "validation")
        )
        self.model = Reader(materials.backbone, recipe, materials.words).to(materials.device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        epochs = [draw(self._train, recipe.daily_utterances, rng) for _ in range(recipe.epochs)]
        batches = (batch for epoch in epochs for batch in heads.batched(epoch, recipe.batch_size, rng))
        return [part for batch in batches for part in _split(batch)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return heads.loss(self.model, batch)

    def validate(self) -> dict[str, float]:
        return heads.validate(self.model, {"daily": (tuple(DETECTOR_HEADS), self._held_out)}, self._recipe.batch_size)
