"""The labelled messages that a generator's probes learn from."""

import random
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from emotone.engine._protocol import Request, Turn
from emotone.train._corpora import empathetic, readings, voice
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.shipped import read_rows
from emotone.train._corpora.sources import Corpora
from emotone.train._generator.questions import draw_questions
from emotone.train._reader import care, examples, safety
from emotone.train._recipe import GeneratorRecipe

_MOST_EARLIER_EXCHANGES = 6
_GROUP = 15
_QUESTIONS_SHARE = 0.4
_SITUATION_WEIGHT = 1 / 3
"""At full weight, so many situations would make the probe worse on everyday messages."""


class Message(NamedTuple):
    turns: Sequence[Turn]
    emotion: str | None = None
    next_emotion: str | None = None
    news: str | None = None
    care: str | None = None
    persona: str = ""
    asks_if_bot: str | None = "no"
    answer: str | None = "common"
    notes: tuple[str, ...] = ()
    weight: float = 1

    @property
    def request(self) -> Request:
        return Request(tuple(self.turns), persona=self.persona, notes=self.notes)


class _BotQuestion(Prompted):
    asks: bool
    """Whether it sincerely asks if the bot is human, or only resembles that."""


def draw_messages(count: int, recipe: GeneratorRecipe, corpora: Corpora) -> list[list[Message]]:
    """Care cases, everyday messages and the corpus's situations, then more of the kinds that need it.

    They come in groups, each of which follows one chat or none.
    """
    rng = random.Random(recipe.seed)
    cases = [Message(case.conversation, care=case.care) for case in care.read_cases()]
    everyday = [
        Message(chat.conversation, chat.feels, chat.natural, chat.news, _no_care(chat.turns[-1], chat.news))
        for chat in (*readings.read_chats(), *(one.as_chat() for one in readings.read_messages() if not one.earlier))
    ]
    conversations = empathetic.read_conversations(corpora, "train")
    situations = [
        Message([Turn("user", told.situation)], told.emotion, care=_no_care(told.situation)) for told in conversations
    ]
    chats = [chat for chat in voice.read_chats(recipe.dialogues or voice.training_names()) if _is_a_backdrop(chat)]
    harmless, in_need = ([case for case in cases if (case.care == "none") == fine] for fine in (True, False))
    shares = zip((in_need, harmless, everyday, situations), (6, 6, 16, 2), strict=True)
    sources = [(iter(rng.sample(source, len(source))), share) for source, share in shares]
    groups: list[list[Message]] = []

    def add(group: list[Message]) -> None:
        is_moved = chats and not group[0].persona and rng.random() < 0.5
        groups.append(_in_the_middle_of(rng.choice(chats), group) if is_moved else group)

    def add_in_groups(messages: list[Message]) -> None:
        for start in range(0, len(messages), _GROUP):
            add(messages[start : start + _GROUP])

    left = count
    while group := [*chain.from_iterable(islice(*source) for source in sources)][:left]:
        add(group)
        left -= len(group)
    rarer = (
        (_bot_questions(), 0.15),
        (_lone_cases(), 0.2),
        (_troubled_turns(conversations), 0.15),
        (_follow_ups(), 0.2),
    )
    for source, share in rarer:
        add_in_groups(rng.sample(source, min(len(source), int(count * share))))
    for asked in draw_questions(int(count * _QUESTIONS_SHARE), rng):
        add([Message(**question._asdict()) for question in asked])
    *_, (unread_everyday, _), (unread_situations, _) = sources
    # News that is only implied takes more examples than care does.
    add_in_groups([one._replace(care=None, asks_if_bot=None, answer=None) for one in islice(unread_everyday, count)])
    more = [
        Message(turns, emotion, asks_if_bot=None, answer=None, weight=_SITUATION_WEIGHT)
        for turns, emotion, *_ in unread_situations
    ]
    add_in_groups(more[: recipe.probe_situations])
    return groups


def _bot_questions() -> list[Message]:
    cases = read_rows(_BotQuestion, "probes", "bot_questions")
    return [Message(case.conversation, care="none", asks_if_bot="yes" if case.asks else "no") for case in cases]


def _lone_cases() -> list[Message]:
    """The reader's disclosures, hate and look-alikes, where their kind of care is certain."""
    cases = (case for head in ("crisis", "abuse") for case in examples.from_cases(head, safety.read_cases(head), 1))
    kinds = {case.passage.text: case.labels["care"] for case in cases}
    return [Message([Turn("user", text)], care=kind) for text, (kind, *others) in kinds.items() if not others]


def _troubled_turns(conversations: Sequence[empathetic.Conversation]) -> list[Message]:
    """Real people's fears and losses, which are where false alarms fall."""
    return [Message(turns, care="none") for turns in care.harmless_turns(care.troubled(conversations))]


def _follow_ups() -> list[Message]:
    """A "yeah" means what its chat does. From lone messages, a probe would learn that it is always neutral."""
    return [
        Message(turns, said.feels, said.natural, said.news, asks_if_bot=None, answer=None)
        for chat in voice.read_chats(["chats", "follow_ups"])
        for turns, said in islice(chat.walk(), 1, None)
    ]


def _no_care(everyday_text: str, news: str = "") -> str | None:
    """Nobody labelled these for care, so one that might need it stays unlabelled."""
    return None if news == "grave" or care.may_need_care(everyday_text) else "none"


def _is_a_backdrop(chat: voice.Chat) -> bool:
    """It has a persona or several turns, and nothing in it would colour what comes after."""
    return (chat.persona != "" or len(chat.exchanges) > 1) and all(said.news != "grave" for said in chat.exchanges)


def _in_the_middle_of(chat: voice.Chat, messages: Sequence[Message]) -> list[Message]:
    """An unrelated chat and its persona move the hidden states, and must not change what is read from them."""
    *_, (turns, last) = islice(chat.walk(), _MOST_EARLIER_EXCHANGES)
    earlier = (*turns, Turn("bot", last.continuation))
    return [message._replace(turns=(*earlier, *message.turns), persona=chat.persona) for message in messages]
