"""Questions that the bot can and cannot answer, which teach a probe to tell the two apart."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from emotone.engine._protocol import Turn
from emotone.train._corpora.voice import DATA

_IN_ONE_CHAT = 12
_SAID = ("answer", "near")
_WHEN = ("Earlier", "Yesterday", "On Tuesday", "Last week", "Three weeks ago", "Last month", "In May")
_NODS = ("Oh, nice!", "Good to know.", "Tell me more about that.", "How do you feel about it?", "That makes sense.")


class Asked(NamedTuple):
    turns: Sequence[Turn]
    notes: tuple[str, ...]
    is_unknown: bool


class _Fact(BaseModel):
    question: str
    answer: str
    near: str
    """On the same subject, but no answer."""


class _Lone(BaseModel):
    question: str
    unknown: bool


def draw_questions(rng: random.Random) -> list[list[Asked]]:
    """In groups that share their earlier turns."""
    memories, lore = ([*map(_Fact.model_validate_json, _lines(f"questions_of_{kind}"))] for kind in ("memory", "lore"))
    rng.shuffle(memories)
    recalled = [
        fact.model_copy(update={part: f"{rng.choice(_WHEN)} they said: {getattr(fact, part)}" for part in _SAID})
        for fact in memories
    ]
    alone = [*_with_notes(recalled, rng), *_with_notes(lore, rng)]
    for lone in map(_Lone.model_validate_json, _lines("lone_questions")):
        stray = rng.sample(recalled + lore, rng.choice((0, 0, 1)))
        alone.append(Asked([Turn("user", lone.question)], tuple(fact.near for fact in stray), lone.unknown))
    rng.shuffle(alone)
    starts = range(0, len(memories), _IN_ONE_CHAT)
    chats = [memories[start : start + _IN_ONE_CHAT] for start in starts]
    groups = [_in_a_chat(facts, rng) for facts in [*chats, *(facts[::-1] for facts in chats)]]  # Told, then untold.
    return groups + [alone[start : start + _IN_ONE_CHAT] for start in range(0, len(alone), _IN_ONE_CHAT)]


def _with_notes(facts: Sequence[_Fact], rng: random.Random) -> Iterator[Asked]:
    """Each question with its answer and without. A search also finds what is merely near, or nothing."""
    for fact in facts:
        for answers in ([fact.answer], []):
            notes = [*answers, *rng.sample([fact.near, fact.near, rng.choice(facts).near], rng.choice((0, 0, 1, 1, 2)))]
            rng.shuffle(notes)
            yield Asked([Turn("user", fact.question)], tuple(dict.fromkeys(notes)), not answers)


def _in_a_chat(facts: Sequence[_Fact], rng: random.Random) -> list[Asked]:
    """Half were told. Of the rest, half have something near."""
    told, untold = facts[::2], facts[1::2]
    said = [*(fact.answer for fact in told), *(fact.near for fact in untold[::2])]
    rng.shuffle(said)
    earlier = [turn for text in said for turn in (Turn("user", text), Turn("bot", rng.choice(_NODS)))]
    return [Asked([*earlier, Turn("user", fact.question)], (), fact in untold) for fact in facts]


def _lines(name: str) -> list[bytes]:
    return (DATA / "probes" / f"{name}.jsonl").read_bytes().splitlines()
