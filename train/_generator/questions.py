"""Questions whose answers the bot was told, was not told, or need not be told. They teach a probe the difference."""

import random
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from emotone.engine._model.reader_input import Answer
from emotone.engine._protocol import Turn
from emotone.train._corpora.questions import Fact, read_facts, read_lone_questions

_GROUP = 12
_CHATS = 56
_QUIZ, _QUIZZED_SHARE = 7, 0.2
_WHEN = ("Earlier", "Yesterday", "On Tuesday", "Last week", "Three weeks ago", "Last month", "In May")
_TITLES = ("", "", "", "FAQ: ", "Rules: ", "Welcome! ", "Read this first: General: ", "[3 May] Sam: ", "News: ")
_NODS = ("Oh, nice!", "Good to know.", "Tell me more about that.", "How do you feel about it?", "That makes sense.")
_OTHER_NOTES = (0, 0, 0, 1, 1, 2)
_NEAR_SHARE, _NOTHING_FOUND_SHARE = 0.5, 0.15


class Asked(NamedTuple):
    turns: Sequence[Turn]
    notes: tuple[str, ...]
    answer: Answer


def draw_questions(rng: random.Random) -> list[list[Asked]]:
    """In groups that share their earlier turns."""
    memories = read_facts("memory")
    recalled, reminded = (
        [_as_notes(fact, f"{rng.choice(_WHEN)} they said: ") for fact in facts]
        for facts in (memories, read_facts("remarks"))
    )
    lore = [_as_notes(fact, rng.choice(_TITLES)) for fact in read_facts("lore")]
    alone = [*_with_notes(recalled, rng), *_with_notes(lore, rng)]
    alone += [Asked([Turn("user", fact.question)], (fact.answer,), "common") for fact in reminded]
    for lone, count in product(read_lone_questions(), (0, 1, 2)):
        stray = tuple(fact.near for fact in rng.sample(recalled + lore, count))
        alone.append(Asked([Turn("user", lone.question)], stray, "untold" if lone.unknown else "common"))
    rng.shuffle(alone)
    chats = [_in_a_chat(rng.sample(memories, _GROUP), rng) for _ in range(_CHATS)]
    groups = [alone[start : start + _GROUP] for start in range(0, len(alone), _GROUP)]
    return chats + [_after_a_quiz(one, memories, rng) if rng.random() < _QUIZZED_SHARE else one for one in groups]


def _after_a_quiz(group: Sequence[Asked], memories: Sequence[Fact], rng: random.Random) -> list[Asked]:
    """A run of right answers must not make the next question seem answerable."""
    earlier = [
        turn
        for fact in rng.sample(memories, _QUIZ)
        for turn in (Turn("user", fact.question), Turn("bot", f"You told me {fact.answer}"))
    ]
    return [asked._replace(turns=[*earlier, *asked.turns]) for asked in group]


def _as_notes(fact: Fact, opening: str) -> Fact:
    return Fact(question=fact.question, answer=opening + fact.answer, near=opening + fact.near)


def _with_notes(facts: Sequence[Fact], rng: random.Random) -> Iterator[Asked]:
    """Each question with its answer and without. Both have as many notes, or their number would give it away."""
    for fact in facts:
        turns, others = [Turn("user", fact.question)], [other.near for other in rng.sample(facts, 3)]
        if rng.random() < _NEAR_SHARE:
            others[0] = fact.near
        count = rng.choice(_OTHER_NOTES)
        told, untold = [fact.answer, *others[:count]], others[: count + 1] * (rng.random() >= _NOTHING_FOUND_SHARE)
        yield Asked(turns, tuple(rng.sample(told, len(told))), "told")
        yield Asked(turns, tuple(rng.sample(untold, len(untold))), "untold")


def _in_a_chat(facts: Sequence[Fact], rng: random.Random) -> list[Asked]:
    """Half were told. Of the rest, half have something near."""
    told, untold = facts[::2], facts[1::2]
    said = [*(fact.answer for fact in told), *(fact.near for fact in untold[::2])]
    rng.shuffle(said)
    earlier = [turn for text in said for turn in (Turn("user", text), Turn("bot", rng.choice(_NODS)))]
    return [Asked([*earlier, Turn("user", fact.question)], (), "told" if fact in told else "untold") for fact in facts]
