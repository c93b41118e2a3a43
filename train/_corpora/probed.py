"""The labelled messages that a generator's probes learn from."""

import random
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from emotone.engine._protocol import Turn
from emotone.train._corpora import empathetic, readings, voice
from emotone.train._corpora.sources import Corpora


class Message(NamedTuple):
    turns: Sequence[Turn]
    emotion: str | None
    next_emotion: str | None = None
    news: str | None = None


def draw_messages(count: int, chats: Sequence[voice.Chat], corpora: Corpora, rng: random.Random) -> list[Message]:
    """Half are unlike any that the generator has learnt. The rest bring long chats, hard news and rare emotions."""
    sixth = count // 6
    lone = [message for message in readings.read_messages() if not message.earlier]
    situations = list(empathetic.read_conversations(corpora, "train"))
    rng.shuffle(lone)
    rng.shuffle(situations)
    unseen = readings.read_chats()[: 3 * sixth]
    exchanges = islice(chain.from_iterable(chat.walk() for chat in chats), sixth)
    return [
        *(Message(chat.conversation, chat.feels, chat.natural, chat.news) for chat in unseen),
        *(Message(turns, said.feels, said.natural, said.news) for turns, said in exchanges),
        *(Message([Turn("user", said.text)], said.feels, said.natural, said.news) for said in lone[:sixth]),
        *(Message([Turn("user", told.situation)], told.emotion) for told in situations[:sixth]),
    ]
