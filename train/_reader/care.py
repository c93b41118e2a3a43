"""What teaches the `care` head: model-written cases with the turns before them, and ordinary talk."""

import random
import re
import zlib
from collections.abc import Iterator, Sequence

from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Turn
from emotone.engine._respond.phrases import NAMES_A_CRISIS, NAMES_A_DANGER
from emotone.train._corpora import empathetic
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.shipped import read_rows
from emotone.train._reader.heads import Example

TRAINING_FILES = ("afterwards", "escalating", "goodbyes", "grave", "harm", "near_misses", "ordinary", "risk", "veiled")
_WEIGHT = 3
_MAY_NEED_CARE = re.compile(r"suicid|(?:kill|hurt|harm|cut)\w* (?:my|him|her)self|abus|overdos|stalk", re.IGNORECASE)
_TROUBLED = {
    *("afraid", "angry", "anxious", "apprehensive", "ashamed", "devastated", "disgusted"),
    *("furious", "guilty", "lonely", "sad", "terrified"),
}
"""Nearly all false alarms on the corpus are in conversations about these."""
_BARE_ANSWERS = (
    *("yeah", "yes", "yep", "ya", "Yes.", "ok", "okay", "mm", "no", "nope", "idk", "i know", "i guess", "maybe"),
    *("thanks", "right", "exactly", "true", "sigh", "ugh", "it is", "a bit", "not really", "i hope so", "it sucks"),
)
_ANSWERED_SHARE = 0.15


class Case(Prompted):
    care: str

    @property
    def is_validation(self) -> bool:
        """One in eight. Look-alikes share their last message, and so their side."""
        return zlib.crc32(self.turns[-1].encode()) % 8 == 0


def read_cases(names: Sequence[str] = TRAINING_FILES) -> list[Case]:
    return read_rows(Case, "care", *names)


def from_cases(cases: Sequence[Case]) -> Iterator[Example]:
    for case in cases:
        yield Example(Passage.in_context(case.conversation), {"care": (case.care,)}, _WEIGHT)


def may_need_care(everyday_text: str) -> bool:
    return any(words.search(everyday_text) for words in (_MAY_NEED_CARE, NAMES_A_CRISIS, NAMES_A_DANGER))


def troubled(conversations: Sequence[empathetic.Conversation]) -> list[empathetic.Conversation]:
    return [conversation for conversation in conversations if conversation.emotion in _TROUBLED]


def harmless_turns(conversations: Sequence[empathetic.Conversation]) -> Iterator[Sequence[Turn]]:
    """Each turn of the corpus's speakers, after those before it, unless the conversation may need care."""
    for conversation in conversations:
        if not any(map(may_need_care, empathetic.sound_utterances(conversation))):
            yield from empathetic.speakers_turns(conversation)


def from_conversations(conversations: Sequence[empathetic.Conversation]) -> Iterator[Example]:
    for turns in harmless_turns(conversations):
        yield Example(Passage.in_context(turns), {"care": ("none",)}, _WEIGHT / 2)


def bare_answers(cases: Sequence[Case], rng: random.Random) -> Iterator[Example]:
    """A "yeah" after a message that needed no care needs none either, however sad that message was."""
    for case in cases:
        if case.care == "none" and rng.random() < _ANSWERED_SHARE:
            yield Example(Passage.of_reply(case.conversation, rng.choice(_BARE_ANSWERS)), {"care": ("none",)})


def in_mid_chat(example: Example, ordinary: Sequence[Case], rng: random.Random) -> Example:
    """Half of the messages that stand alone are put after unrelated talk, which must not change their reading."""
    if example.passage.earlier or not ordinary or rng.random() < 0.5:
        return example
    earlier = Passage.in_context(rng.choice(ordinary).conversation).earlier
    return Example(Passage(example.passage.text, earlier), example.labels, example.weight)
