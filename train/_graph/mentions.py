"""Cuts prose into sentences, and picks the pairs of words in each that a relation might join."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from emotone.engine._model.knowledge import WORD

_TOKEN = re.compile(rf"{WORD.pattern}|\S")
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"'\u201d\u2019)]*\s+|\n\s*\n")
_CONTEXT = 2
_WIDEST_GAP = 7
_LISTS = tomllib.loads(Path(__file__).with_name("english.toml").read_text(encoding="utf-8"))
WORD_LISTS: dict[str, frozenset[str]] = {name: frozenset(words.split()) for name, words in _LISTS.items()}
_EMPTY = frozenset().union(*WORD_LISTS.values())


class Mention(NamedTuple):
    """Two places in a sentence, with the few words around them that the extractor reads."""

    before: tuple[str, ...]
    first: tuple[str, ...]
    between: tuple[str, ...]
    second: tuple[str, ...]
    after: tuple[str, ...]

    @classmethod
    def cropped(cls, *parts: Sequence[str]) -> "Mention":
        before, first, between, second, after = map(tuple, parts)
        return cls(before[-_CONTEXT:], first, between, second, after[:_CONTEXT])

    @classmethod
    def at(cls, words: Sequence[str], first: int, second: int) -> "Mention":
        return cls.cropped(
            words[:first], [words[first]], words[first + 1 : second], [words[second]], words[second + 1 :]
        )


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold().replace("\u2019", "'"))


def sentences(text: str) -> list[list[str]]:
    return [words for sentence in _SENTENCE_END.split(text) if (words := tokens(sentence))]


def is_content(word: str) -> bool:
    return 2 < len(word) <= 30 and word.isalpha() and word not in _EMPTY


def candidate_pairs(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Content words that are near each other, with something between them that neither denies nor divides."""
    places = [place for place, word in enumerate(words) if is_content(word)]
    for first, second in combinations(places, 2):
        if 1 < second - first <= _WIDEST_GAP + 1 and WORD_LISTS["breaks"].isdisjoint(words[first:second]):
            yield first, second
