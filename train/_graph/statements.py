"""From prose to triples: which sentences state something, and which of the extractor's answers to believe."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from emotone.engine._inference.knowledge import Knowledge
from emotone.engine._responding.language import is_foreign
from emotone.train._corpora.conceptnet import Triple
from emotone.train._graph.mentions import WORD_LISTS, Mention, candidate_pairs, is_content, sentences, tokens
from emotone.train._graph.new_words import base_form
from emotone.train._graph.relations import LABELS

if TYPE_CHECKING:
    from emotone.train._graph.extractor import Extractor

_SURE_ENOUGH = 0.6
_LONGEST_SENTENCE = 100
_SHORT_LINE = 50
_MARKUP = re.compile(r"https?://\S+|(?<=\])\([^()\s]*\)|[*_`\[\]\"\u201c\u201d]")
_LIST_ITEM = re.compile(r"\s*(?:[-*+>\u2022]|#+|\d+[.)])\s")


def statements(text: str, trained: Knowledge) -> Iterator[list[str]]:
    """The English sentences that are no questions."""
    for words in sentences("\n".join(map(_marked_off, text.splitlines()))):
        if words[-1] == "?":
            continue
        for start in range(0, len(words), _LONGEST_SENTENCE):
            part = words[start : start + _LONGEST_SENTENCE]
            if not is_foreign(" ".join(part), lambda word: bool(trained.entry(word))):
                yield part


def triples_in(
    stated: Sequence[Sequence[str]], extractor: "Extractor", trained: Knowledge
) -> Iterator[tuple[Triple, float]]:
    pairs = [(words, *pair) for words in stated for pair in candidate_pairs(words) if _may_relate(words, *pair)]
    chances, rows = extractor.probabilities([Mention.at(*pair) for pair in pairs]).max(-1)
    for (words, first, second), chance, row in zip(pairs, chances.tolist(), rows.tolist(), strict=True):
        relation, backwards = LABELS[row]
        ends = [base_form(words[place], trained) for place in ((second, first) if backwards else (first, second))]
        if relation and chance >= _SURE_ENOUGH and ends[0] != ends[1]:
            yield Triple(ends[0], relation, ends[1]), round(chance, 2)


def _marked_off(line: str) -> str:
    """A heading, a list's item or a short line ends without a full stop. A wrapped line goes on."""
    item = _LIST_ITEM.match(line)
    line = _MARKUP.sub("", line[item.end() :] if item else line)
    is_whole = len(line) < _SHORT_LINE and any(map(is_content, tokens(line)[-1:]))
    return ("\n" if item else "") + line + ("\n" if is_whole else "")


def _may_relate(words: Sequence[str], first: int, second: int) -> bool:
    return WORD_LISTS["breaks"].isdisjoint(words[max(0, first - 2) : first])
