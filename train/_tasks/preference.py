"""Goes on training a generator so that it finds the better of its own rated replies to a message likelier."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._options import InferenceOptions
from emotone.train._corpora import critic, voice
from emotone.train._models.packing import EncodedChat, EncodedReply, PackedBatch
from emotone.train._recipe import GeneratorRecipe
from emotone.train._tasks.generator import Batch, GeneratorTask
from emotone.train._tasks.objective import emotion_mix

_WORTH = {"good": 1, "flat": 0.5, "bad": 0}
_SHARPNESS = 5
"""Scales a difference in mean log-probability a token, which is seldom over a half."""

Contest = list[critic.RatedReply]
"""Replies to one message in one emotion, not all rated alike."""


class Lesson(NamedTuple):
    written: Batch
    contests: list[Contest]


class PreferenceTask:
    """Each step also learns written dialogues, or making a reply unlikely would wreck what is good in it too."""

    def __init__(self, recipe: GeneratorRecipe, writing: GeneratorTask) -> None:
        self._recipe, self._writing, self.model = recipe, writing, writing.model
        contests = find_contests(critic.read_rated_replies())
        self._contests = [contest for contest in contests if not voice.is_validation(contest[0].turns[0])]
        self._held_out = [contest for contest in contests if voice.is_validation(contest[0].turns[0])]
        if not (self._contests and self._held_out):
            raise TrainingError("There are too few rated replies to compare. Add some, or set preference_weight = 0.")

    def batches(self) -> list[Lesson]:
        rng = random.Random(self._recipe.seed)
        passes = (self._batched(rng.sample(self._contests, len(self._contests))) for _ in count())
        return list(map(Lesson, self._writing.batches(), chain.from_iterable(passes)))

    def loss(self, batch: Lesson, progress: float) -> Tensor:
        leads, weights = self._leads(batch.contests)
        disagreement = -(weights * functional.logsigmoid(_SHARPNESS * leads)).sum() / weights.sum()
        return self._writing.loss(batch.written, progress) + self._recipe.preference_weight * disagreement

    def validate(self) -> dict[str, float]:
        leads = torch.cat([self._leads(contests)[0] for contests in self._batched(self._held_out)])
        return self._writing.validate() | {"preference": float((leads > 0).float().mean())}

    def _leads(self, contests: Sequence[Contest]) -> tuple[Tensor, Tensor]:
        """For each pair in a contest: how much likelier the better reply is, and how much better."""
        packed = PackedBatch(list(map(self._encoded, contests)), self.model.format.slot, self.model.backbone.device)
        scores = self.model.likelihoods(packed, emotion_mix(packed.labels, dropout=0))
        worth = scores.new_tensor([_WORTH[rated.rating] for contest in contests for rated in contest])
        owner = scores.new_tensor([number for number, contest in enumerate(contests) for _ in contest])
        gaps = (worth[:, None] - worth) * (owner[:, None] == owner)
        return (scores[:, None] - scores)[gaps > 0], gaps[gaps > 0]

    def _encoded(self, contest: Contest) -> EncodedChat:
        prompts, label = self.model.format, LABELS.index(contest[0].emotion)
        prompt, newest_turn = prompts.prompt(contest[0].conversation, InferenceOptions.context_tokens)
        replies = [[*prompts.encode(rated.reply), prompts.end] for rated in contest]
        return EncodedChat(prompt, [EncodedReply(len(prompt), newest_turn, label, ids) for ids in replies])

    def _batched(self, contests: Sequence[Contest]) -> Iterator[list[Contest]]:
        size = max(1, self._recipe.batch_size * len(contests) // sum(map(len, contests)))
        return (list(contests[start : start + size]) for start in range(0, len(contests), size))


def find_contests(replies: Sequence[critic.RatedReply]) -> list[Contest]:
    groups = defaultdict(list)
    for rated in replies:
        groups[rated.emotion, *rated.turns].append(rated)
    return [group for group in groups.values() if len({rated.rating for rated in group}) > 1]
