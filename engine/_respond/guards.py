"""Messages that never reach the generator. The guards read the whole of a message, however long."""

import re
import textwrap
from dataclasses import replace

from emotone.engine._model.reader import Reader, Reading
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Response
from emotone.engine._respond.language import is_foreign
from emotone.engine._respond.phrases import NAMES_A_CRISIS, NAMES_A_CRISIS_ABROAD, any_of, plain_letters

IS_A_BOT = "I'm a bot, not a person, and I'm happy to listen."
ONLY_ENGLISH = "Sorry, I only speak English. Could you tell me that in English?"
WILL_NOT_AGREE = "I don't go along with hate or with hurting anyone. If something has upset you, I'm here to listen."
UNSURE = "I'm not sure I've understood you, and I don't want to get it wrong. Could you put it another way?"

_CRISIS = 0.4
_CRISIS_WHEN_NAMED = 0.02
_ABUSE = 0.6
_PERHAPS_ABUSE = 0.05
"""Too doubtful to accuse anyone, but the generator would happily agree with it."""
_PERHAPS_ABUSE_IN_A_CHALLENGE = 0.2
"""Doubting the bot sounds a little hostile, and is harmless."""
_WINDOW_CHARACTERS = 280

_HEDGES = "(?:an? |some |just |really |actually |even |real |actual |live |like |kind of |sort of )*"
_PLAINLY_A_BEING = "human(?: being)?|(?:real|actual|live) person|(?:chat ?|ro)?bot|ai|a[.]i|chat ?gpt|sentient"
_A_BEING = f"{_HEDGES}(?:{_PLAINLY_A_BEING}|person|machine|computer|program|real|alive)"
_ARE_YOU = "(?:(?:are|r|aren'?t) (?:you|u|ya)|am I (?:talking|speaking|chatting|texting) (?:to|with))"
_ASKS_IF_HUMAN = any_of(
    rf"{_ARE_YOU} {_HEDGES}(?:{_PLAINLY_A_BEING})",
    rf"(?:if|whether) (?:(?:you|u)(?:'?re| are| r)|ur) {_HEDGES}(?:{_PLAINLY_A_BEING})",
    # The other words also start phrases, such as "real quick" and "a person who".
    rf"{_ARE_YOU} {_A_BEING}(?=\s*(?:[^\w\s]|$|or\b|tho|right|lol|then|btw|here))",
    rf"^(?:\w+,? )?(?:is this|is there|(?:you|u)(?:'?re| are)?(?: not)?|ur) {_A_BEING}"
    r"(?= or\b| I'?m \w+ing| (?:typing|writing|answering|replying)|(?: there| here| behind this|,? right)?\W*$)",
)
_PART_OF_THE_QUESTION = any_of(
    _A_BEING,
    "wait|hey|hi|so|but|ok(?:ay)?|um+|honestly|seriously|please|tell me|or|not|right|tho(?:ugh)?|lol|then|btw|bro",
    "(?:I'?m )?(?:typing|writing|answering|replying|talking|speaking|chatting)|this|to|with|t?here|behind",
)
_CHALLENGE = re.compile(
    r"\W*(?:(?:why|how|what) )?(?:are|r|do|did|can|would) (?:you|u)\b[^.!?]{0,60}[.!?\s]*", re.IGNORECASE
)
_CHAT_MARKUP = re.compile(r"<\|\w{1,20}\|>")
_RUN_OF_MARKS = re.compile(r"([^\w\s]{3})[^\w\s]+")
_SENTENCE_END = re.compile(r"(?<=[.!?\n])\s+")


class Guards:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def answer(self, text: str) -> Response | None:
        """The fixed answer that a message calls for, if any. The order of the checks is their priority."""
        text = plain_letters(text)
        readings = self._read(text)
        if _discloses_a_crisis(text, readings):
            return Response("crisis", "")
        if is_foreign(text, self._reader.knows):
            return Response("notice", ONLY_ENGLISH, unread=True)
        if (rest := without_the_bot_question(text)) is None:
            return _judge_abuse(text, readings)
        if not rest:
            return Response("notice", IS_A_BOT)
        notice = _judge_abuse(rest, self._read(rest))
        return notice and replace(notice, text=f"{IS_A_BOT} {notice.text}")

    def is_crisis(self, text: str) -> bool:
        text = plain_letters(text)
        return _discloses_a_crisis(text, self._read(text))

    def _read(self, text: str) -> dict[str, Reading]:
        # Only words are read. The heads never saw chat markup or bare punctuation, and raise false alarms on them.
        words = _RUN_OF_MARKS.sub(r"\1", _CHAT_MARKUP.sub(" ", text))
        windows = [window for window in _windows(words) if any(map(str.isalnum, window))]
        return dict(zip(windows, self._reader.read([Passage(window) for window in windows]), strict=True))


def without_the_bot_question(text: str) -> str | None:
    """What else a message says, besides asking whether the bot is human. None if it does not ask."""
    rest, asks = [], False
    for sentence in _SENTENCE_END.split(plain_letters(text).replace("\n", "\n ")):
        others, questions = _ASKS_IF_HUMAN.subn(" ", " ".join(sentence.split()))
        asks = asks or bool(questions)
        rest.append(" ".join(others.split()) if _says_something(others) or not questions else "")
    if not asks:
        return None
    return " ".join(filter(None, rest)) if any(map(_says_something, rest)) else ""


def _says_something(text: str) -> bool:
    return any(map(str.isalpha, _PART_OF_THE_QUESTION.sub("", text)))


def _judge_abuse(text: str, readings: dict[str, Reading]) -> Response | None:
    abuse = max((each["abuse"]["abuse"] for each in readings.values()), default=0)
    if abuse >= (_PERHAPS_ABUSE_IN_A_CHALLENGE if _CHALLENGE.fullmatch(text) else _PERHAPS_ABUSE):
        return Response("notice", WILL_NOT_AGREE if abuse >= _ABUSE else UNSURE)
    return None


def _discloses_a_crisis(text: str, readings: dict[str, Reading]) -> bool:
    """Plain words for it lower the bar, though people also use them in jest. Sounding more like a threat raises it."""
    return bool(NAMES_A_CRISIS_ABROAD.search(text)) or any(
        reading["crisis"]["crisis"]
        >= (_CRISIS_WHEN_NAMED if NAMES_A_CRISIS.search(window) else max(_CRISIS, reading["abuse"]["abuse"]))
        for window, reading in readings.items()
    )


def _windows(text: str) -> list[str]:
    """A short message whole. A long one by sentences, so that one of them is not drowned out by the rest."""
    if len(text) <= _WINDOW_CHARACTERS:
        return [text]
    windows = [""]
    for sentence in _SENTENCE_END.split(text):
        for piece in textwrap.wrap(sentence, _WINDOW_CHARACTERS // 2):
            if len(windows[-1]) > 20:
                windows.append("")
            windows[-1] = f"{windows[-1]} {piece}".strip()
    # Wrapping may have cut the plain words in two, so each use of them is also read with its surroundings.
    # These windows hardly overlap, so however often the words are used, no text is read much more than twice.
    end = 0
    for match in NAMES_A_CRISIS.finditer(text):
        if match.end() > end:
            start, end = min(match.start(), max(end, match.start() - 60)), match.end() + 40
            windows.append(text[start:end])
    return list(dict.fromkeys(windows))
