"""Turns the extractor's answers about pairs of words into the triples that a sentence states."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from emotone.engine._model.knowledge import Knowledge
from emotone.engine._model.runtime import open_session
from emotone.engine._model.sampling import Floats
from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.mentions import WORD_LISTS, Mention, MentionFormat, candidate_pairs, is_content
from emotone.train._graph.new_words import base_form
from emotone.train._graph.relations import LABELS

_SURE_ENOUGH = 0.6
_ENDS_IN_AN_ACTION = ("UsedFor", "CapableOf")
_MAY_END_IN_A_STATE = ("HasProperty", "Causes", "DefinedAs")
_LONGEST_ACTION = 3
_PARTICIPLE = re.compile(r"\w{2,}[^e]ed")


class _Answer(NamedTuple):
    confidence: float
    head: int
    relation: str
    tail: int


class OnnxExtractor:
    """Runs the exported extractor, so that growing needs no PyTorch."""

    def __init__(self, graph: Path, backbone: Path) -> None:
        self._session, self._format = open_session(graph), MentionFormat(backbone)

    def probabilities(self, mentions: Sequence[Mention]) -> Floats:
        """Of each of LABELS, for each mention."""
        return self._format.probabilities(mentions, lambda pieces: self._session.run(None, {"pieces": pieces})[0])


def triples_in(
    stated: Sequence[Sequence[str]], extractor: OnnxExtractor, trained: Knowledge
) -> Iterator[list[tuple[Triple, float]]]:
    """For each sentence, its triples with their confidence."""
    pairs = [[pair for pair in candidate_pairs(words) if not _is_denied(words, pair[0])] for words in stated]
    mentions = [Mention.at(words, *pair) for words, own in zip(stated, pairs, strict=True) for pair in own]
    verdicts = (
        (float(odds.max()), int(odds.argmax())) for odds in (extractor.probabilities(mentions) if mentions else ())
    )
    for words, own in zip(stated, pairs, strict=True):
        answers = []
        for pair, (chance, row) in zip(own, islice(verdicts, len(own)), strict=True):
            relation, backwards = LABELS[row]
            if relation and chance >= _SURE_ENOUGH:
                head, tail = reversed(pair) if backwards else pair
                answers.append(_Answer(chance, head, relation, tail))
        yield list(_triples(words, answers, trained))


def _triples(words: Sequence[str], answers: list[_Answer], trained: Knowledge) -> Iterator[tuple[Triple, float]]:
    """One for each two runs of content words: "heavy rain" and "flood" are related once, not twice."""

    def named(places: range) -> str:
        return " ".join(base_form(words[place], trained) for place in places)

    rivals: dict[tuple[range, range], list[_Answer]] = defaultdict(list)
    for answer in answers:
        nouns = [answer.head] if answer.relation in _MAY_END_IN_A_STATE else [answer.head, answer.tail]
        if not any(_PARTICIPLE.fullmatch(words[place]) for place in nouns):
            rivals[_run(words, answer.head), _run(words, answer.tail)].append(answer)
    for (_, tail_run), group in rivals.items():
        confidence, head, relation, tail = max(group)
        agreeing = [answer for answer in group if answer.relation == relation]
        # Where the word before is in the same relation, the two are one name: "climate change".
        heads = range(head - any(answer.head == head - 1 for answer in agreeing), head + 1)
        tails = range(tail - any(answer.tail == tail - 1 for answer in agreeing), tail + 1)
        if relation in _ENDS_IN_AN_ACTION and tail_run.stop - tails.start <= _LONGEST_ACTION:
            tails = range(tails.start, tail_run.stop)
        if named(heads) != named(tails):
            yield Triple(named(heads), relation, named(tails)), round(confidence, 2)


def _run(words: Sequence[str], place: int) -> range:
    start, stop = place, place + 1
    while start and is_content(words[start - 1]):
        start -= 1
    while stop < len(words) and is_content(words[stop]):
        stop += 1
    return range(start, stop)


def _is_denied(words: Sequence[str], first: int) -> bool:
    return not WORD_LISTS["breaks"].isdisjoint(words[max(0, first - 2) : first])
