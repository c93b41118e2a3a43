"""Tells another language from English, which in a chat is short, misspelt and full of slang."""

import re
from collections.abc import Callable

import pycld2

_WORD = re.compile(r"[^\W\d_]+(?:'\w+)?")
_LINK = re.compile(r"https?://\S+|<\S+>|:\w+:")
_LAST_LATIN_LETTER = "\u024f"
_GREETING = re.compile(
    r"\W*(?:hola|bonjour|salut|olá|merhaba|cześć|guten (?:tag|morgen)|buenos d[ií]as)\W*", re.IGNORECASE
)
_ONLY_IN_ENGLISH = re.compile(
    r"the|and|or|you|your|with|this|that|whats?|maybe|just|have|not|got|how|from|i'm|its|it's"
    r"|lmf?ao+|idk|omg|tbh|ngl|bruh|thx|pls|ikr|btw|rn"
)


def is_foreign(text: str, is_english_word: Callable[[str], bool]) -> bool:
    """A language detector alone mistakes too much chat, so the words must also be unknown in English."""
    words = _WORD.findall(_LINK.sub(" ", text).lower())
    letters = "".join(words)
    if sum(letter > _LAST_LATIN_LETTER for letter in letters) > max(1, len(letters) / 2):
        return len(set(letters)) > 1 and _detected(words) != "un"
    if _GREETING.fullmatch(text):
        return True
    if len(words) < (3 if letters.isascii() else 2) or any(map(_ONLY_IN_ENGLISH.fullmatch, words)):
        return False
    known = sum(is_english_word(word.partition("'")[0]) for word in words) / len(words)
    # An English vocabulary holds many short foreign words, and the detector is surer of a longer text.
    return known <= (0.5 if len(words) < 5 else 0.8) and _detected(words) not in ("en", "un")


def _detected(words: list[str]) -> str:
    _reliable, _size, languages = pycld2.detect(" ".join(words), isPlainText=True, bestEffort=True)
    code: str = languages[0][1]
    return code
