"""Searches the passages of one conversation: BM25, in which a word of like meaning counts as part of a match."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._memory.terms import lexicon

PASSAGE_CHARACTERS = 200
MOST_PASSAGES = 100_000
"""Only the newest are searched, which bounds a search's time and an index's memory."""
MOST_FOUND = 3

_QUERY_TERMS = 12
_UNALIKE, _ALIKE, BEST_LIKENESS = 0.3, 0.8, 0.85
"""Between these two cosines, a word goes from no match to that share of an exact one."""
_LENGTH_WEIGHT = 0.15
_QUESTION_WEIGHT, _ABOUT_THEM_WEIGHT, _KEPT_WEIGHT = 0.6, 1.2, 1.5
_NEAR_THE_BEST = 0.55
_ASKED_EVIDENCE, _NAMED_EVIDENCE, _OTHER_EVIDENCE = 0.27, 0.7, 0.95
"""The score that a passage needs, by the kind of message. An exact match of a very rare word scores 1."""
_CANDIDATES = 50
_SHORTEST_CHAT = 50
"""Added to the count of passages, or a word said twice in a new chat would count as a common one."""

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_FIRST_PERSON = re.compile(r"\b(i|im|ive|my|me|mine|we|our|us)\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"\?|(^|[.!,] )\W*(wh(at|en|ere|o|ich|y|ose)s?|how|(do|did|can) (i|you|u)|am i|remind me|tell me)\b", re.IGNORECASE
)
_ASKS_FOR_ADVICE = re.compile(r"\b(how (do|can)|should|can|could) i\b", re.IGNORECASE)
_NAME = re.compile(r"[a-z,] [A-Z][a-z]")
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
    terms: list[int]
    weight: float


def passages(message: str) -> list[str]:
    """A message in pieces that are short enough for a note, cut between sentences where it can be."""
    pieces: list[str] = []
    for sentence in _SENTENCE_END.split(message):
        for line in [sentence] if len(sentence) <= PASSAGE_CHARACTERS else textwrap.wrap(sentence, PASSAGE_CHARACTERS):
            if pieces and len(pieces[-1]) + len(line) < PASSAGE_CHARACTERS:
                pieces[-1] = f"{pieces[-1]} {line}".strip()
            else:
                pieces.append(line)
    return pieces


def question_answered(message: str, reply_before: str) -> str:
    """The question that ends the reply, if the message is a short answer to it."""
    is_answer = reply_before.endswith("?") and len(message.split()) <= _SHORT_ANSWER_WORDS
    return _SENTENCE_END.split(reply_before)[-1] if is_answer and not _QUESTION.search(message) else ""


def entries_of_message(exchange_id: int, message: str, reply_before: str, id_before: int = 0) -> Iterable[Entry]:
    """A short answer, such as `Biscuit`, is also found by the words of the question that it answered."""
    question = question_answered(message, reply_before)
    asked_in = id_before if question else 0
    for part, passage in enumerate(passages(message)):
        told = [sentence for sentence in _SENTENCE_END.split(passage) if not _QUESTION.search(sentence)]
        about_them = _ABOUT_THEM_WEIGHT if any(map(_FIRST_PERSON.search, told)) else 1
        terms = lexicon().terms(f"{passage} {question}")
        yield Entry(Source(exchange_id, part, asked_in), terms, about_them if told else _QUESTION_WEIGHT)


def entry_of_note(note_id: int, text: str) -> Entry:
    return Entry(Source(note_id, KEPT), lexicon().terms(text), _KEPT_WEIGHT)


def _evidence_needed(message: str) -> float:
    """Least if the user asks about themselves. More if they ask for advice, or name someone. Most for anything else."""
    asks = _QUESTION.search(message)
    if asks and _FIRST_PERSON.search(message):
        return _NAMED_EVIDENCE if _ASKS_FOR_ADVICE.search(message) else _ASKED_EVIDENCE
    return _NAMED_EVIDENCE if _NAME.search(message) else _OTHER_EVIDENCE


@dataclass(frozen=True, repr=False)
class Index:
    """Passages, oldest first. It never changes, so a search that was cancelled can run on in its thread."""

    sources: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    weights: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    lengths: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    terms: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    """Those of all passages, end to end."""

    @property
    def bytes(self) -> int:
        return self.sources.nbytes + self.weights.nbytes + self.lengths.nbytes + self.terms.nbytes

    def extended(self, entries: Iterable[Entry]) -> "Index":
        if not (new := [entry for entry in entries if entry.terms]):
            return self
        old = max(0, len(self.lengths) + len(new) - MOST_PASSAGES)
        terms = np.array([term for entry in new for term in entry.terms], np.int32)
        return Index(
            np.concatenate([self.sources[old:], np.array([entry.source for entry in new], np.int64)]),
            np.concatenate([self.weights[old:], np.array([entry.weight for entry in new], np.float32)]),
            np.concatenate([self.lengths[old:], np.array([len(entry.terms) for entry in new], np.int32)]),
            np.concatenate([self.terms[self.lengths[:old].sum() :], terms]),
        )

    def search(self, message: str) -> list[Source]:
        """The few passages that bear on a message, if any do."""
        all_terms = lexicon().terms(message)
        query = sorted(all_terms, reverse=True)[:_QUERY_TERMS]  # The rarest.
        if not query or not len(self.lengths):
            return []
        starts = np.cumsum(self.lengths) - self.lengths
        scores = self._scores(query, starts)
        evidence = _evidence_needed(message)
        # A long message has more words that could match by chance.
        least = evidence * max(1, len(query) / 2) ** 0.5
        # A passage with no word beyond the message's, such as the same question asked before, tells nothing.
        scores *= np.logical_or.reduceat(~np.isin(self.terms, all_terms), starts) | (self.sources[:, 1] == KEPT)
        good = np.flatnonzero(scores >= max(least, _NEAR_THE_BEST * scores.max()))
        distinct: dict[frozenset[int], int] = {}
        for row in good[np.lexsort((good, scores[good]))][::-1][:_CANDIDATES]:
            distinct.setdefault(frozenset(self.terms[starts[row] : starts[row] + self.lengths[row]].tolist()), row)
        best = list(distinct.values())
        if len(best) > MOST_FOUND and evidence == _ASKED_EVIDENCE:
            best[MOST_FOUND - 1] = max(best[MOST_FOUND - 1 : 2 * MOST_FOUND])  # The newest may outdate the others.
        return [Source(*self.sources[row].tolist()) for row in best[:MOST_FOUND]]

    def _scores(self, query: Sequence[int], starts: NDArray[np.int64]) -> NDArray[np.float64]:
        words, count = lexicon(), len(self.lengths)
        rows = np.minimum(self.terms, words.size)
        scores = np.zeros(count)
        for term in query:
            matches = (BEST_LIKENESS * np.clip((words.likeness(term) - _UNALIKE) / (_ALIKE - _UNALIKE), 0, 1))[rows]
            matches[exact := self.terms == term] = 1
            # A word counts for more if it is rare in this chat, and in English: a short chat says little of rarity.
            rare_here = 1 - math.log(max(1, int(exact.sum())), count + _SHORTEST_CHAT)
            scores += rare_here * words.rarity(term) * np.maximum.reduceat(matches, starts)
        typical = max(_SHORT_ANSWER_WORDS, self.lengths.mean())
        scores *= self.weights / (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * self.lengths / typical)
        return scores
