"""Writes the graph's triples out as sentences. Chat corpora seldom state what a thing is, or where it lives."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.mentions import Mention, candidate_pairs, is_content
from emotone.train._graph.relations import NO_RELATION, Example, Label

_SLOT = re.compile(r"(a?)([HTNA])(s|ing|)")
_OPENINGS = ("", "", "", "", "", "in fact ,", "scientists say", "most", "we know that", "experts believe that", "and")
_ENDINGS = (".", ".", ".", ".", ".", "", ", experts say .", "every year .", "in winter .", "and more .", ", which is A")
_SYLLABLES = [start + vowel for start in ("bl", "z", "kr", "sn", "gl", "v", "m", "fl", "w", "qu") for vowel in "aeiou"]
_CODAS = ("rf", "x", "mp", "t", "ck", "ble", "n", "", "rp", "sh")
_MADE_UP_HEADS = 0.35
_WITH_ADJECTIVE = 0.25
_WITH_COUNTEREXAMPLE = 0.6


@dataclass(frozen=True)
class Family:
    relation: str
    sources: list[str]
    verb: str
    share: int
    patterns: list[list[str]]


FAMILIES = [
    Family(
        keys.get("relation", name),
        keys["from"],
        keys.get("verb", ""),
        keys["share"],
        [*map(str.split, keys["patterns"])],
    )
    for name, keys in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
]


def links() -> Iterator[tuple[Label, list[str]]]:
    """The words that each pattern puts between the two ends."""
    for family in FAMILIES:
        for pattern in family.patterns:
            ends = {slot[2]: place for place, word in enumerate(pattern) if (slot := _SLOT.fullmatch(word))}
            first, second = sorted((ends["H"], ends["T"]))
            yield Label(family.relation, ends["T"] < ends["H"]), pattern[first + 1 : second]


class PatternWriter:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self._ends: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
        for head, relation, tail in triples:
            ends = head.split(), tail.split()
            if all(0 < len(end) <= 2 and all(map(is_content, end)) for end in ends):
                self._ends[relation].append(ends)
        self._families = [family for family in FAMILIES if any(self._ends[name] for name in family.sources)]
        self._fillers = {
            "N": [tail[-1] for _, tail in self._ends["IsA"]] or ["thing"],
            "A": [tail[0] for _, tail in self._ends["HasProperty"] if len(tail) == 1] or ["small"],
        }

    def examples(self, rng: random.Random) -> Iterator[Example]:
        while self._families:
            family = rng.choices(self._families, [family.share for family in self._families])[0]
            words, roles = zip(*self._sentence(family, rng), strict=True)
            head, tail = roles.index("H"), roles.index("T")
            yield Mention.at(words, *sorted((head, tail))), Label(family.relation, tail < head)
            # With no tagger, verbs and adjectives are candidates too: the extractor must learn to pass them over.
            wrong = [pair for pair in candidate_pairs(words) if any(not roles[place] for place in pair)]
            if wrong and rng.random() < _WITH_COUNTEREXAMPLE:
                yield Mention.at(words, *rng.choice(wrong)), NO_RELATION

    def _sentence(self, family: Family, rng: random.Random) -> Iterator[tuple[str, str]]:
        """Each word with its slot, if it fills one."""
        head, tail = rng.choice(self._ends[rng.choice([name for name in family.sources if self._ends[name]])])
        if rng.random() < _MADE_UP_HEADS:
            head = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 2))) + rng.choice(_CODAS)]
        ends = {"H": head, "T": tail[:1] if family.verb == "T" else tail}
        for word in (*rng.choice(_OPENINGS).split(), *rng.choice(family.patterns), *rng.choice(_ENDINGS).split()):
            if not (slot := _SLOT.fullmatch(word)):
                yield word, ""
                continue
            article, role, ending = slot.groups()
            phrase: Sequence[str] = ends.get(role) or [rng.choice(self._fillers[role])]
            if ending == "ing":
                phrase = phrase[:1]
            elif (article or ending) and len(phrase) == 1 and rng.random() < _WITH_ADJECTIVE:
                phrase = [rng.choice(self._fillers["A"]), *phrase]
            if article:
                yield rng.choice(["the", *["an" if phrase[0][0] in "aeiou" else "a"] * 2]), ""
            yield from ((modifier, "") for modifier in phrase[:-1])
            yield _inflect(phrase[-1], ending), role


def _inflect(word: str, ending: str) -> str:
    if word.endswith(ending):
        return word
    if ending == "ing":
        return re.sub(r"(?<=[^e])e$", "", word) + ending
    return re.sub(r"(?<=[^aeiou])y$", "ie", word) + ("es" if word.endswith(("x", "ch", "sh")) else "s")
