"""Picks out the sentences of a text that state something."""

import re
import unicodedata
from collections.abc import Iterator

from emotone.engine._model.knowledge import Knowledge
from emotone.engine._respond.language import language_of
from emotone.train._graph.mentions import WORD_LISTS, is_content, sentences, tokens

_LONGEST_SENTENCE = 100
_SHORT_LINE = 50
_MARKUP = re.compile(r"https?://\S+|(?<=\])\([^()\s]*\)|[*_`\[\]\"\u201c\u201d]")
_ENGLISH = {"is", *WORD_LISTS["function_words"], *WORD_LISTS["linking_words"]}
_LIST_ITEM = re.compile(r"\s*(?:[-*+>\u2022]|#+|\d+[.)])\s")


def statements(text: str, trained: Knowledge) -> Iterator[list[str]]:
    """The English sentences that are no questions."""
    for words in sentences("\n".join(map(_marked_off, unicodedata.normalize("NFC", text).splitlines()))):
        if words[-1] == "?":
            continue
        for start in range(0, len(words), _LONGEST_SENTENCE):
            part = words[start : start + _LONGEST_SENTENCE]
            # To a language detector, a short sentence about new words looks foreign.
            if (
                _ENGLISH.intersection(part)
                or language_of(" ".join(part), lambda word: bool(trained.entry(word))) == "en"
            ):
                yield part


def _marked_off(line: str) -> str:
    """A heading, a list's item or a short line ends without a full stop. A wrapped line goes on."""
    item = _LIST_ITEM.match(line)
    line = _MARKUP.sub("", line[item.end() :] if item else line)
    is_whole = len(line) < _SHORT_LINE and any(map(is_content, tokens(line)[-1:]))
    return ("\n" if item else "") + line + ("\n" if is_whole else "")
