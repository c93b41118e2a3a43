"""Tells another language from English, which in a chat is short, misspelt and full of slang."""

import re
from collections.abc import Callable

import pycld2

_WORD = re.compile(r"[^\W\d_]+(?:'\w+)?")
_LINK = re.compile(r"https?://\S+|<\S+>|:\w+:")
_LAST_LATIN_LETTER = "\u024f"
_TOLD_IN_A_FEW_WORDS = {"de", "es", "fr", "it", "pt"}
_COMMON = _TOLD_IN_A_FEW_WORDS | {
    "cs",
    "da",
    "fi",
    "hu",
    "id",
    "ms",
    "nl",
    "no",
    "pl",
    "ro",
    "sv",
    "sw",
    "tl",
    "tr",
    "vi",
}
"""In Latin letters. What the detector takes for a rarer language is more often slang or typos."""
_LEAST_SCORE = 500
"""The detector scores its right answers at about 1,000. Far below that, it takes even French for Danish."""
_YES = {"ja", "oui", "ouais", "si", "sì", "sí", "sim"}
"""One of these alone may answer the question whether the user is at risk."""
_ONLY_IN_ENGLISH = re.compile(
    r"the|and|or|you|your|with|this|that|whats?|maybe|just|have|not|got|how|from|my|ur|i'm|its|it's"
    r"|lmf?ao+|idk|omg|tbh|ngl|bruh|thx|pls|ikr|btw|rn"
)


def english_name(language: str) -> str:
    return next((str(name).title() for name, code in pycld2.LANGUAGES if code == language), language)


def language_of(text: str, is_english_word: Callable[[str], bool]) -> str:
    """Its ISO 639-1 code, and `en` in any doubt. A detector mistakes much chat, so the words must be unknown too."""
    words = _words(text)
    letters = "".join(words)
    if sum(letter > _LAST_LATIN_LETTER for letter in letters) > max(1, len(letters) / 2):
        return _detected(words, may_guess=True) if len(set(letters)) > 1 else "en"
    if len(words) < (3 if letters.isascii() else 2) or any(map(_ONLY_IN_ENGLISH.fullmatch, words)):
        return "en"
    known = _share_known(words, is_english_word)
    is_short = len(words) < 5
    # An English vocabulary holds many short foreign words, and the detector is surer of a longer text.
    if known > (0.5 if is_short else 0.79):
        return "en"
    language = _detected(words, may_guess=not letters.isascii())
    return language if language in (_TOLD_IN_A_FEW_WORDS if is_short and letters.isascii() else _COMMON) else "en"


def may_be_foreign(text: str, is_english_word: Callable[[str], bool]) -> bool:
    """For what `language_of` calls English only because it is in doubt."""
    words = _words(text)
    if not words or any(map(_ONLY_IN_ENGLISH.fullmatch, words)):
        return False
    if words[0] in _YES:
        return True
    known = _share_known(words, is_english_word)
    if len(words) == 1 or known == 1:
        return False
    is_strange = not "".join(words).isascii() or (len(words) > 5 and known < 0.75)
    return is_strange or _detected(words, may_guess=True) in _COMMON


def _words(text: str) -> list[str]:
    return _WORD.findall(_LINK.sub(" ", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def _share_known(words: list[str], is_english_word: Callable[[str], bool]) -> float:
    return sum(is_english_word(word.partition("'")[0]) for word in words) / len(words)


def _detected(words: list[str], *, may_guess: bool) -> str:
    _reliable, _size, languages = pycld2.detect(" ".join(words), isPlainText=True, bestEffort=may_guess)
    _name, code, _share, score = languages[0]
    is_doubtful = code in _COMMON - _TOLD_IN_A_FEW_WORDS and score < _LEAST_SCORE
    return "en" if code == "un" or is_doubtful else str(code)
