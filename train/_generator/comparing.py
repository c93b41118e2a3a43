"""Ends a generator's run with pairs of its own replies, a better and a worse.

Written dialogues show only what to say. They cannot correct a fault that no writer would commit, and a pair can.
"""

import random
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from emotone.train._generator.rated import read_comparisons
from emotone.train._generator.task import Batch, GeneratorTask, encoded
from emotone.train._recipe import GeneratorRecipe

_PAIRS_A_STEP = 4
_SHARPNESS, _MARGIN = 4, 0.5
"""The margin is in nats a token. A worse reply that trails by much more is left alone."""
_ANCHOR = 2
"""The weight of the better reply's own likelihood. Under the contrast alone, both replies grow less likely."""


class Pairs(NamedTuple):
    chats: Batch
    """Their replies take turns: a better one, then its worse."""
    strength: float


class ComparingTask:
    def __init__(self, dialogues: GeneratorTask, recipe: GeneratorRecipe) -> None:
        self._dialogues, self.model = dialogues, dialogues.model
        self._pairs = []
        by_strength = attrgetter("strength")
        for strength, group in groupby(sorted(read_comparisons(recipe.comparisons), key=by_strength), by_strength):
            answers = [pair.answered(reply) for pair in group for reply in (pair.better, pair.worse)]
            for start in range(0, len(answers), 2 * _PAIRS_A_STEP):
                chats = encoded(self.model.format, answers[start : start + 2 * _PAIRS_A_STEP])
                self._pairs.append(Pairs(list(chats), strength))
        random.Random(recipe.seed).shuffle(self._pairs)

    def batches(self) -> list[Batch | Pairs]:
        """The pairs come last, when the learning rate is low."""
        return [*self._dialogues.batches(), *self._pairs]

    def loss(self, batch: Batch | Pairs, progress: float) -> Tensor:
        if not isinstance(batch, Pairs):
            return self._dialogues.loss(batch, progress)
        better, worse = self.model.likelihoods(self.model.pack(batch.chats), batch.strength).view(-1, 2).T
        losses: Tensor = functional.softplus(worse - better + _MARGIN, _SHARPNESS) - _ANCHOR * better
        return losses.mean()

    def validate(self) -> dict[str, float]:
        return self._dialogues.validate()
