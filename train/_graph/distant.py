"""Distant supervision: the graph labels real sentences that hold both ends of one of its triples."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.mentions import WORD_LISTS, Mention, candidate_pairs, is_content
from emotone.train._graph.patterns import PatternWriter, links
from emotone.train._graph.relations import NO_RELATION, Example, Label

_STATED_SHARE = 0.1
_UNRELATED_SHARE = 0.25


class DistantSupervision:
    """Most sentences that hold both ends do not state the relation, so the words between must also fit it."""

    def __init__(self, triples: Sequence[Triple], corpora: Iterable[Iterable[Sequence[str]]]) -> None:
        self._writer = PatternWriter(triples)
        self._relations: dict[tuple[str, str], set[Label]] = defaultdict(set)
        for head, relation, tail in triples:
            self._relations[head, tail].add(Label(relation))
            self._relations[tail, head].add(Label(relation, backwards=True))
        self._links: dict[tuple[str, ...], set[Label]] = defaultdict(set)
        for label, words in links():
            self._links[_bare(words)].add(label)
        self.stated: dict[Label, list[Mention]] = defaultdict(list)
        self._unrelated = [pairs for corpus in corpora if (pairs := self._scan(corpus))]

    def draw(self, count: int, rng: random.Random) -> list[Example]:
        """Real sentences that state a triple, real ones that state none, and for the rest filled-in patterns."""
        quota = int(count * _STATED_SHARE / max(len(self.stated), 1))
        examples = [
            (mention, label)
            for label, mentions in self.stated.items()
            for mention in rng.sample(mentions, min(quota, len(mentions)))
        ]
        for _ in range(int(count * _UNRELATED_SHARE) if self._unrelated else 0):
            examples.append((Mention.at(*rng.choice(rng.choice(self._unrelated))), NO_RELATION))
        return [*examples, *islice(self._writer.examples(rng), count - len(examples))]

    def _scan(self, corpus: Iterable[Sequence[str]]) -> list[tuple[Sequence[str], int, int]]:
        unrelated = []
        for words in corpus:
            for first, second in candidate_pairs(words):
                link = _bare(words[first + 1 : second])
                modified = link[:-1] if link and is_content(link[-1]) else ()
                fitting = self._links.get(link) or self._links.get(modified, set())
                known = self._relations.get((_singular(words[first]), _singular(words[second])), set())
                if both := fitting & known:
                    self.stated[min(both)].append(Mention.at(words, first, second))
                elif not fitting and not known:
                    unrelated.append((words, first, second))
        return unrelated


def _bare(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in WORD_LISTS["determiners"])


def _singular(word: str) -> str:
    return word if word.endswith("ss") else word.removesuffix("s")
