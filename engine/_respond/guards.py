"""Finds the messages that get a fixed answer. The guards read the whole of a message, however long."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from cachetools import TTLCache

from emotone.engine._model.reader import Reader, Reading
from emotone.engine._model.reader_input import CARE_HEADS, Passage
from emotone.engine._protocol import Alarm, CareKind, Request, Turn
from emotone.engine._respond.language import language_of, may_be_foreign
from emotone.engine._respond.perception import pooled
from emotone.engine._respond.phrases import (
    NAMES_A_CRISIS,
    NAMES_A_DANGER,
    alarm_abroad,
    any_of,
    names_a_crisis,
    plain_letters,
    readable,
)
from emotone.engine._respond.triage import Odds, Thresholds, evidence, triage

Finding = TypeVar("Finding")

ONLY_ENGLISH = "Sorry, I don't speak that language. Could you tell me that in English?"

_WINDOW_CHARACTERS = 280
_CLEAR_IN_A_SENTENCE = 0.9
_SAY = 0.7, 0.9
"""The powers of the reader's probabilities and of the probes', set on cases that neither had learnt."""
_LEAST_PROBED = 0.01
"""A persona can sway the probes but not the reader, so they cannot overrule a reader that is nearly sure."""
_KEPT_MESSAGES, _KEPT_LANGUAGES, _KEPT_SECONDS = 256, 4096, 60
_BY_URGENCY: tuple[CareKind, ...] = ("suicide", "someone_else", "abuse", "emergency", "doubtful", "hate")

_HEDGES = "(?:an? |some |just |really |actually |even |real |actual |live |like |kind of |sort of ){0,8}"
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
_SENTENCE_END = re.compile(r"(?<=[.!?\n])\s+")


class _Reading(NamedTuple):
    odds: Odds
    thresholds: Thresholds
    """Those of the reader that gave the odds."""

    @property
    def is_sure(self) -> bool:
        return evidence(self.odds)["sure"] >= self.thresholds.sure


class _Language(NamedTuple):
    code: str
    may_be_foreign: bool


class _Findings(Generic[Finding]):
    """What was found in recent texts, kept for a turn's later steps. It is kept by a hash, so that no words are held.

    `cachedmethod` would make a reference cycle, and keep a closed model's reader in memory.
    """

    def __init__(self, most: int) -> None:
        self._kept: TTLCache[int, Finding] = TTLCache(most, _KEPT_SECONDS)
        self._lock = Lock()

    def of(self, text: str, find: Callable[[str], Finding]) -> Finding:
        with self._lock:
            found = self._kept.get(hash(text))
        if found is None:
            found = find(text)
            with self._lock:
                self._kept[hash(text)] = found
        return found


class Guards:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._multilingual = reader, reader.multilingual
        self._thresholds = Thresholds(**reader.thresholds)
        self._just_read = _Findings[list[tuple[int, _Reading]]](_KEPT_MESSAGES)
        self._languages = _Findings[_Language](_KEPT_LANGUAGES)

    def language(self, text: str) -> str:
        return self._languages.of(text, self._detect).code

    def screen(self, text: str) -> Alarm | None:
        """Whether a message, read alone, may be from someone who needs help."""
        text = readable(text)
        if not self._multilingual and (alarm := alarm_abroad(text)):
            return alarm
        found = [(triage(*reading, part), reading) for reading, part in self._read_alone(text)]
        needs = [(kind, reading) for kind, reading in found if kind != "hate"]
        sure = _most_urgent(kind for kind, reading in needs if reading.is_sure)
        kind = sure or _most_urgent(kind for kind, _ in needs)
        return kind and Alarm(kind, sure is not None, self.language(text))

    def judge(self, request: Request, in_context: Odds | None, probed: Odds | None = None) -> CareKind | None:
        """The care that the newest message calls for, given any odds in context from the reader and from the probes."""
        text = readable(request.turns[-1].text)
        if not self._multilingual and (alarm := alarm_abroad(text)):
            return alarm.kind
        found = self._read_in_context(text, request.turns, in_context)
        if probed:
            found = [_Reading(pooled(odds, probed, _SAY, _LEAST_PROBED), self._thresholds) for odds, _ in found]
        readings = [(reading, text) for reading in found]
        if len(text) > _WINDOW_CHARACTERS or not (in_context or self._is_foreign(text)):
            readings += self._read_alone(text)
        return _most_urgent(triage(*reading, part, request.helped) for reading, part in readings)

    def _read_in_context(self, text: str, turns: Sequence[Turn], odds: Odds | None) -> list[_Reading]:
        if not _has_words(text):
            return []
        readings = [_Reading(odds, self._thresholds)] if odds and not self._is_foreign(text) else []
        # A short message shows its language only together with the one before it.
        if any(map(self._may_be_foreign, (text, " ".join((*Passage.of_message(turns).earlier[:1], text))))):
            readings += self._read_foreign([Passage.in_context(turns)._replace(text=text)])
        return readings

    def _read_alone(self, text: str) -> list[tuple[_Reading, str]]:
        """Each reading of a part of the text, with that part."""
        windows = list(filter(_has_words, _windows(text)))
        found = [(reading, windows[at]) for at, reading in self._just_read.of(text, lambda _: self._read_each(windows))]
        return [(reading, part) for reading, part in found if len(windows) == 1 or _stands_out(reading, part)]

    def _read_each(self, windows: Sequence[str]) -> list[tuple[int, _Reading]]:
        """Each reading, after its window's number. In doubt about a window's language, both readers read it."""
        english = {at: Passage(part) for at, part in enumerate(windows) if not self._is_foreign(part)}
        foreign = {at: Passage(part) for at, part in enumerate(windows) if self._may_be_foreign(part)}
        readings = [_Reading(_care_odds(each), self._thresholds) for each in self._reader.read([*english.values()])]
        return list(zip([*english, *foreign], readings + self._read_foreign([*foreign.values()]), strict=True))

    def _detect(self, text: str) -> _Language:
        plain = plain_letters(text)
        code = language_of(plain, self._reader.knows)
        if code == "en" and (alarm := alarm_abroad(plain)):
            code = alarm.language
        return _Language(code, code != "en" or may_be_foreign(plain, self._reader.knows))

    def _is_foreign(self, text: str) -> bool:
        """Whether it is left to the multilingual reader."""
        return self._multilingual is not None and self.language(text) != "en"

    def _may_be_foreign(self, text: str) -> bool:
        return self._multilingual is not None and self._languages.of(text, self._detect).may_be_foreign

    def _read_foreign(self, passages: Sequence[Passage]) -> list[_Reading]:
        if not (reader := self._multilingual):
            return []
        return [_Reading(odds, Thresholds(**reader.thresholds)) for odds in reader.read(passages)]


def _stands_out(reading: _Reading, sentence: str) -> bool:
    """Among many sentences, each out of its context, some will raise a slight doubt by chance."""
    is_plain = names_a_crisis(sentence) or NAMES_A_DANGER.search(sentence) is not None
    return is_plain or 1 - reading.odds["none"] >= _CLEAR_IN_A_SENTENCE


def _care_odds(reading: Reading) -> Odds:
    """A reader with no `care` head knows only a crisis and hate, and those only in a message alone."""
    if "care" in reading:
        return reading["care"]
    crisis, hate = reading["crisis"], reading["abuse"]["abuse"]
    return dict.fromkeys(CARE_HEADS["care"], 0.0) | {"none": crisis["safe"], "suicide": crisis["crisis"], "hate": hate}


def _most_urgent(kinds: Iterable[CareKind | None]) -> CareKind | None:
    return min(filter(None, kinds), key=_BY_URGENCY.index, default=None)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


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
