"""Cuts prose into sentences, and picks the pairs of words in each that a relation might join."""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from emotone.engine._model.knowledge import WORD
from emotone.engine._model.sampling import Floats, log_softmax

FIRST, BETWEEN, SECOND = 1, 2, 3
"""The markers of a mention's parts."""

_TOKEN = re.compile(rf"{WORD.pattern}|\S")
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"'\u201d\u2019)]*\s+|\n\s*\n")
_CONTEXT = 2
_WIDEST_GAP = 7
_LONGEST_PART = 24
_BATCH = 64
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


class MentionFormat:
    """Turns mentions into the extractor's input, for training and growing alike."""

    def __init__(self, backbone: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(backbone / "tokenizer.json"))
        self._tokenizer.no_padding()

    def encode(self, mention: Mention) -> list[tuple[int, int]]:
        """A row for each piece: its id and its marker."""
        rows = [(self._tokenizer.token_to_id("[CLS]"), 0)]
        for words, mark in zip(mention, (0, FIRST, BETWEEN, SECOND, 0), strict=True):
            pieces = self._tokenizer.encode(" ".join(words), add_special_tokens=False).ids
            rows += [(piece, mark) for piece in pieces[:_LONGEST_PART]]
        return [*rows, (self._tokenizer.token_to_id("[SEP]"), 0)]

    def batch(self, mentions: Sequence[Mention]) -> NDArray[np.int64]:
        """Padded with -1."""
        encoded = [self.encode(mention) for mention in mentions]
        longest = max(map(len, encoded))
        return np.array([rows + [(-1, -1)] * (longest - len(rows)) for rows in encoded], np.int64)

    def probabilities(self, mentions: Sequence[Mention], network: Callable[[NDArray[np.int64]], Floats]) -> Floats:
        """Of each label, for each of one or more mentions. Those of about one length share a batch."""
        order = sorted(range(len(mentions)), key=lambda row: sum(map(len, mentions[row])))
        batches = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
        logits = np.concatenate([network(self.batch([mentions[row] for row in rows])) for rows in batches])
        return np.exp(log_softmax(logits[np.argsort(order)]))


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
