"""Searches the passages of one conversation."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._memory.search import ASKS, MOST_FOUND, SENTENCE_END, Query
from emotone.engine._memory.terms import spelt_terms
from emotone.engine._memory.vectors import stacked

PASSAGE_CHARACTERS = 200
MOST_PASSAGES = 100_000
"""Only the newest are searched, which bounds a search's time and an index's memory."""

_KEPT_BONUS = 0.08
_SHORT_ANSWER_WORDS = 6


class Source(NamedTuple):
    """Where a passage is. The index holds none of its text."""

    id: int
    """An exchange's, or a kept note's."""
    part: int
    """Its number among the message's passages, or KEPT."""
    asked_in: int = 0
    """For a short answer, the id of the exchange whose reply asked the question."""


KEPT = -1


class Entry(NamedTuple):
    source: Source
    text: str
    vector: bytes = b""


def passages(message: str) -> list[str]:
    """A message in pieces that are short enough for a note, cut between sentences where it can be."""
    pieces: list[str] = []
    for sentence in SENTENCE_END.split(message):
        for line in [sentence] if len(sentence) <= PASSAGE_CHARACTERS else textwrap.wrap(sentence, PASSAGE_CHARACTERS):
            if pieces and len(pieces[-1]) + len(line) < PASSAGE_CHARACTERS:
                pieces[-1] = f"{pieces[-1]} {line}".strip()
            else:
                pieces.append(line)
    return pieces


def question_answered(message: str, reply_before: str) -> str:
    """The question that ends the reply, if the message is a short answer to it."""
    is_answer = reply_before.endswith("?") and len(message.split()) <= _SHORT_ANSWER_WORDS
    return SENTENCE_END.split(reply_before)[-1] if is_answer and not ASKS.search(message) else ""


def searched_texts(message: str, reply_before: str) -> list[str]:
    """One for each passage. A short answer, such as `Biscuit`, is also found by the question that it answered."""
    question = question_answered(message, reply_before)
    return [f"{question} {passage}".strip() for passage in passages(message)]


@dataclass(frozen=True, repr=False)
class Index:
    """Passages, oldest first. It never changes, so a search that was cancelled can run on in its thread."""

    sources: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    vectors: NDArray[np.int8] = field(default_factory=lambda: stacked(b"", []))
    lengths: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    terms: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))
    """Those of all passages, end to end."""

    @property
    def nbytes(self) -> int:
        return self.sources.nbytes + self.vectors.nbytes + self.lengths.nbytes + self.terms.nbytes

    def extended(self, entries: Sequence[Entry], version: bytes) -> "Index":
        """`version` is the finder's."""
        if not (new := [(entry, terms) for entry in entries[-MOST_PASSAGES:] if (terms := spelt_terms(entry.text))]):
            return self
        old = max(0, len(self.lengths) + len(new) - MOST_PASSAGES)
        all_terms = np.array([term for _, terms in new for term in terms], np.uint32)
        return Index(
            np.concatenate([self.sources[old:], np.array([entry.source for entry, _ in new], np.int64)]),
            np.concatenate([self.vectors[old:], stacked(version, [entry.vector for entry, _ in new])]),
            np.concatenate([self.lengths[old:], np.array([len(terms) for _, terms in new], np.int32)]),
            np.concatenate([self.terms[self.lengths[:old].sum() :], all_terms]),
        )

    def search(self, query: Query) -> list[Source]:
        """The few passages that bear on a message, if any do."""
        if not len(self.lengths):
            return []
        starts, is_kept = np.cumsum(self.lengths) - self.lengths, self.sources[:, 1] == KEPT
        matches = (np.logical_or.reduceat(self.terms == term, starts).astype(np.float32) for term in query.words)
        scores = query.scores(self.vectors, matches) + np.float32(_KEPT_BONUS) * is_kept
        # A passage with no word beyond the message's, such as the same question asked before, tells nothing.
        scores *= np.logical_or.reduceat(~np.isin(self.terms, [*query.words]), starts) | is_kept
        distinct: dict[frozenset[int], int] = {}
        for row in query.bearing(scores, later_may_outdate=True):
            distinct.setdefault(frozenset(self.terms[starts[row] : starts[row] + self.lengths[row]].tolist()), row)
        best = list(distinct.values())
        if len(best) > MOST_FOUND:
            best[MOST_FOUND - 1] = max(best[MOST_FOUND - 1 : MOST_FOUND + 1])  # The newer may outdate the others.
        return [Source(*self.sources[row].tolist()) for row in best[:MOST_FOUND]]
