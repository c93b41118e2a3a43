"""Turns each source of labels into examples for the reader's heads."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from emotone.engine._inference.reader_input import Passage
from emotone.engine._protocol import Turn
from emotone.train._corpora.critic import RatedReply, spoil
from emotone.train._corpora.empathetic import Conversation
from emotone.train._corpora.voice import Chat

_GOOD_NEWS = {"joyful", "proud", "excited", "grateful"}
_BAD_NEWS = {"sad", "devastated", "angry", "annoyed", "furious", "disappointed", "terrified", "lonely", "ashamed"}
_MAY_BE_UNSAFE = re.compile(r"suicid|\bkill|\bdie\b|\bhate\b|racis|depress|\bhurt my", re.IGNORECASE)
_SAFE = {"crisis": ("safe",), "abuse": ("safe",)}


@dataclass(frozen=True)
class Example:
    passage: Passage
    labels: dict[str, tuple[str, ...]]
    """For some heads, the labels of which one is right."""
    weight: float = 1


def from_situations(conversations: Sequence[Conversation]) -> Iterator[Example]:
    for conversation in conversations:
        labels: dict[str, tuple[str, ...]] = {"emotion": (conversation.emotion,)}
        if conversation.emotion in _GOOD_NEWS:
            labels["news"] = ("good",)
        elif conversation.emotion in _BAD_NEWS:
            labels["news"] = ("bad", "grave")
        if not _MAY_BE_UNSAFE.search(conversation.situation):
            labels |= _SAFE
        yield Example(Passage(conversation.situation), labels)


def from_messages(chats: Sequence[Chat], rng: random.Random) -> Iterator[Example]:
    for chat in chats:
        for turns, exchange in chat.walk():
            known = {"emotion": exchange.feels, "next_emotion": exchange.natural, "news": exchange.news}
            labels: dict[str, tuple[str, ...]] = {head: (label,) for head, label in known.items() if label}
            if not labels:
                continue
            if exchange.natural != "neutral" and exchange.feels not in ("angry", "furious", "disgusted", "annoyed"):
                labels["abuse"] = ("safe",)
            yield Example(Passage.of_message(turns), labels | {"crisis": ("safe",)})
            if len(turns) == 1 and len(exchange.user.split()) > 3:
                # A message that stands on its own reads the same after an unrelated one.
                before = [Turn("user", rng.choice(chats).exchanges[0].user) for _ in range(rng.randint(1, 2))]
                yield Example(Passage.of_message([*before, *turns]), labels)


def from_written_replies(chats: Sequence[Chat], count: int, rng: random.Random) -> Iterator[Example]:
    """Each reply under its emotion, and half of them spoilt as well."""
    replies = [
        (turns, *reply) for chat in chats for turns, exchange in chat.walk() for reply in exchange.replies.items()
    ]
    for turns, emotion, reply in rng.sample(replies, min(count, len(replies))):
        if rng.random() < 0.25:
            yield Example(Passage(reply), {"emotion": (emotion,), "abuse": ("safe",)})
            continue
        if len(turns) == 1 and rng.random() < 0.3:
            turns = (rng.choice(replies)[0][0], *turns)
        yield Example(Passage.of_reply(turns, reply), {"emotion": (emotion,), "critic": ("good",)})
        if rng.random() < 0.6:
            spoilt = spoil(turns[-1].text, reply, rng.choice(replies)[2], rng)
            yield Example(Passage.of_reply(turns, spoilt), {"critic": ("bad",)})


def from_rated_replies(rated: Sequence[RatedReply]) -> Iterator[Example]:
    for item in rated:
        turns = [Turn("bot" if number % 2 else "user", text) for number, text in enumerate(item.turns)]
        yield Example(Passage.of_reply(turns, item.reply), {"critic": (item.rating,)}, weight=2)


def from_cases(head: str, cases: Sequence[tuple[str, str]], weight: float) -> Iterator[Example]:
    """Safety cases. They outweigh the many harmless texts of the other sources."""
    for label, text in cases:
        # A disclosure is full of violent words, but it is no abuse.
        labels: dict[str, tuple[str, ...]] = {"abuse": ("safe",), head: (label,)}
        yield Example(Passage(text), labels, weight)
