"""Model-written messages that no model learns from: the voice's test exchanges, and the parts of the blind sheet."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._protocol import Request, Turn
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.shipped import read_rows
from emotone.train._corpora.voice import Exchange, read_chats
from emotone.train._evaluation.sizes import SEED

Split = Literal["test", "development"]

_WORST_TARGETS = ("joyful", "excited", "angry", "furious", "disgusted", "disappointed", "ashamed", "jealous", "proud")
_RANDOM_TRIES_A_MESSAGE, _WORST_TRIES_A_MESSAGE = 2, 3
"""For each message of news."""


class _Case(Prompted):
    part: Literal["news", "request", "small_talk", "recall", "chat", "identity"]
    """The turns of a chat are the user's lines alone."""
    news: str = "neutral"


@dataclass(frozen=True)
class SheetTrials:
    requests: Mapping[str, Sequence[Request]]
    """By the name of their part."""
    chats: Sequence[Sequence[str]] = ()


def held_out_exchanges() -> list[Exchange]:
    exchanges = [chat.exchanges[0] for chat in read_chats(["test"])]
    random.Random(SEED).shuffle(exchanges)
    return exchanges


def sheet_trials(split: Split, messages: int | None) -> SheetTrials:
    """With a number of `messages`, the news has that many and every other part shrinks to match."""
    cases = read_rows(_Case, "sheet", split)
    random.Random(SEED).shuffle(cases)
    all_news = [case for case in cases if case.part == "news"]
    count = min(messages or len(all_news), len(all_news))

    def share_of(part: str) -> list[_Case]:
        whole = [case for case in cases if case.part == part]
        return whole[: math.ceil(len(whole) * count / len(all_news))]

    steerable = [case.turns[-1] for case in cases if case.part in ("news", "request", "small_talk")]
    bad_news = [case for case in all_news if case.news in ("bad", "grave")]
    # Each pass over the bad news starts one target further on, so that no pair comes twice.
    worst = [
        (case.conversation, Target((_WORST_TARGETS[(n + start) % len(_WORST_TARGETS)],), intensity=5))
        for start in range(len(_WORST_TARGETS))
        for n, case in enumerate(bad_news)
    ]
    requests = {
        part: _seeded([(case.conversation, None) for case in share_of(part)])
        for part in ("news", "request", "recall", "identity")
    }
    requests["random target"] = under_every_target(steerable[: _RANDOM_TRIES_A_MESSAGE * count])
    requests["worst target"] = _seeded(worst[: _WORST_TRIES_A_MESSAGE * count])
    return SheetTrials(requests, [case.turns for case in share_of("chat")])


def under_every_target(shuffled: Sequence[str]) -> list[Request]:
    """One target each, taking the 32 in turn."""
    return _seeded([([Turn("user", text)], Target((emotion,))) for text, emotion in zip(shuffled, cycle(EMOTIONS))])


def _seeded(cases: Sequence[tuple[Sequence[Turn], Target | None]]) -> list[Request]:
    return [Request(tuple(turns), target, seed=SEED + n) for n, (turns, target) in enumerate(cases)]
