"""How memory and lore both judge a passage: by its meaning, as the finder reads it, and by the words that it shares."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from emotone.engine._late import LateNetwork
from emotone.engine._memory.terms import spelt_terms
from emotone.engine._memory.vectors import cosines

if TYPE_CHECKING:
    from emotone.engine._model.finder import Finder

Scores = NDArray[np.float32]
Passage = TypeVar("Passage")

MOST_FOUND = 3
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_WORDS_WEIGHT = 0.4
_ENOUGH_IF_ASKED, _ENOUGH_UNASKED = 0.26, 0.38
"""To miss an answer is worse than to leave something unmentioned."""
ASKS = re.compile(
    r"\?|\b(?:tell|remind) me\b"
    r"|^\W*(?:\w+,? )?(?:wh(?:at|ere|en|o|ich|y|ose)s?|hows?|is|are|am|can|could|may|do|does|did|will|should|any)\b",
    re.IGNORECASE,
)
_NEARLY_AS_GOOD, _GOOD_ENOUGH_IF_LATER = 0.2, 0.45
"""How far a score may lie below the best. News of a change seldom repeats the words of what it changes."""
_CANDIDATES = 50
_MOST_WORDS = 24
_FEWEST_PASSAGES = 50
"""Added to their count, or a word said twice in a new chat would count as a common one."""


class Query(NamedTuple):
    words: dict[int, str]
    """Its terms, each with a word that it stands for."""
    vector: bytes
    asks: bool

    def scores(self, vectors: NDArray[np.int8], matches: Iterable[Scores]) -> Scores:
        """For each passage. `matches` says for each word how well each passage holds it, from 0 to 1."""
        shared, total = np.zeros(len(vectors), np.float32), 1.0
        for match in matches:
            rarity = 1 - math.log(max(1, match.sum()), len(vectors) + _FEWEST_PASSAGES)
            shared, total = shared + rarity * match, total + rarity
        shared /= total
        alike = cosines(vectors, self.vector)
        # A cosine of exactly 0 means that one of the two has no vector. Then the words decide alone.
        return np.where(alike == 0, shared, alike + _WORDS_WEIGHT * shared)

    def bearing(self, scores: Scores, *, later_may_outdate: bool = False) -> list[int]:
        """The rows of the passages that bear on it, best first. The later one wins a tie."""
        if not len(scores):
            return []
        is_excused = later_may_outdate & (np.arange(len(scores)) > scores.argmax())
        least = scores.max() - np.where(is_excused, _GOOD_ENOUGH_IF_LATER, _NEARLY_AS_GOOD)
        good = np.flatnonzero(scores >= np.maximum(_ENOUGH_IF_ASKED if self.asks else _ENOUGH_UNASKED, least))
        return [int(row) for row in good[np.lexsort((good, scores[good]))][::-1][:_CANDIDATES]]


def best_of_each(findings: Iterable[Sequence[Passage]]) -> list[Passage]:
    """Several queries' passages, taken in turns, so that each query's best comes first."""
    in_turns = chain.from_iterable(zip_longest(*findings))
    return [passage for passage in dict.fromkeys(in_turns) if passage is not None][:MOST_FOUND]


class Meaning(LateNetwork["Finder"]):
    """The finder, once it is there. Until then every vector is empty. Its methods block, so call them in a thread."""

    def __init__(self) -> None:
        super().__init__(_open_finder, "Memory and lore will be searched by their words alone.")

    def queries(self, message: str) -> list[Query]:
        """A message that asks several things is searched for the last few, one by one. Together they would blur."""
        questions = [sentence for sentence in SENTENCE_END.split(message) if sentence.endswith("?")]
        return list(map(self._query, questions[-MOST_FOUND:] if len(questions) > 1 else [message]))

    def _query(self, message: str) -> Query:
        words = list(spelt_terms(message).items())[-_MOST_WORDS:]  # In a long message, people ask last.
        vector = finder.query(message) if message.strip() and (finder := self.get()) else b""
        return Query(dict(words), vector, asks=bool(ASKS.search(message)))

    def vectors(self, passages: Sequence[str]) -> list[bytes]:
        return finder.passages(passages) if (finder := self.get()) else [b""] * len(passages)

    @property
    def version(self) -> bytes:
        return finder.version if (finder := self.get()) else b""


def _open_finder(folder: Path) -> "Finder":
    from emotone.engine._model.finder import open_finder  # Loads onnxruntime.

    return open_finder(folder)
