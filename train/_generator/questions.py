"""Questions whose answers the bot was told, was not told, or need not be told. They teach a probe the difference."""

import random
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from emotone.engine._model.reader_input import Answer
from emotone.engine._protocol import Turn
from emotone.train._corpora.questions import Fact, QuizzedChat, read_facts, read_lone_questions, read_quizzed_chats

_GROUP = 12
_QUIZ, _QUIZZED_SHARE = 7, 0.2
_WHEN = ("Earlier", "Yesterday", "On Tuesday", "Last week", "Three weeks ago", "Last month", "In May")
_TITLES = ("", "", "", "FAQ: ", "Rules: ", "Welcome! ", "Read this first: General: ", "[3 May] Sam: ", "News: ")
_OTHER_NOTES = (0, 0, 0, 1, 1, 2)
_NEAR_SHARE, _NOTHING_FOUND_SHARE = 0.5, 0.15


class Asked(NamedTuple):
    turns: Sequence[Turn]
    notes: tuple[str, ...]
    answer: Answer
    persona: str = ""


def draw_questions(count: int, rng: random.Random) -> list[list[Asked]]:
    """In groups that share their earlier turns: up to `count` with notes, and about as many that follow a chat."""
    memories = read_facts("memory")
    recalled, reminded = (
        [_as_notes(fact, f"{rng.choice(_WHEN)} they said: ") for fact in facts]
        for facts in (memories, read_facts("remarks"))
    )
    lore = [_as_notes(fact, rng.choice(_TITLES)) for fact in read_facts("lore")]
    alone = [*_with_notes(recalled, rng), *_with_notes(lore, rng)]
    alone += [Asked([Turn("user", fact.question)], (fact.answer,), "common") for fact in reminded]
    for lone, strays in product(read_lone_questions(), (0, 1, 2)):
        stray = tuple(fact.near for fact in rng.sample(recalled + lore, strays))
        alone.append(Asked([Turn("user", lone.question)], stray, "untold" if lone.unknown else "common"))
    rng.shuffle(alone)
    groups = [alone[start : start + _GROUP] for start in range(0, min(count, len(alone)), _GROUP)]
    chats = read_quizzed_chats()
    in_chats = [_in_a_chat(chat) for chat in rng.sample(chats, min(len(chats), len(groups)))]
    return in_chats + [_after_a_quiz(one, memories, rng) if rng.random() < _QUIZZED_SHARE else one for one in groups]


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


def _in_a_chat(chat: QuizzedChat) -> list[Asked]:
    kinds: dict[Answer, list[str]] = {"told": chat.told, "untold": chat.untold, "common": chat.common}
    return [
        Asked([*chat.conversation, Turn("user", text)], (), kind, chat.persona)
        for kind in kinds
        for text in kinds[kind]
    ]
