"""Cuts a text into passages: sentences as they were written, each with the heading or question that it is under."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from emotone.train._table import without_controls

_LONGEST_PASSAGE = 300
_LONGEST_HEADING = 150
_SHORT_LINE = 50
_TOO_SHORT_ALONE = 15
_ITEM = re.compile(r"(?:[-*+>\u2022]|\d{1,3}[.)]|[QA][:.])\s+")
_TITLE = re.compile(r"#+(?:\s+|$)")
_RULE = re.compile(r"[-=~_*|:\s]{3,}")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(([^()\s]{1,300})\)")
_EMPHASIS = re.compile(r"\*\*|`|(?<!\w)__|__(?!\w)")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!Mrs\.)(?<![ap]\.m\.)\s+")
_REFERS_BACK = re.compile(r"(?:it|its|they|their|he|his|she|her|this|that|these|those|but|otherwise)\b", re.IGNORECASE)


class Passage(NamedTuple):
    heading: str
    text: str


class _Block(NamedTuple):
    kind: Literal["title", "item", "prose", "gap"]
    text: str = ""


def passages(text: str) -> list[Passage]:
    """A title holds until the next one. A lead, such as a question or "Rules:", holds for the paragraph after it."""
    found: list[Passage] = []
    title = lead = ""
    count_at_title = count_at_lead = 0
    before = _Block("gap")
    for block in [*_blocks(text), _Block("title")]:
        sentences = _SENTENCE_END.split(block.text) if block.kind in ("item", "prose") else []
        leads = bool(sentences) and _is_lead(sentences[0], block, before)
        if lead and (leads or block.kind == "title" or (block.kind == "gap" and len(found) > count_at_lead)):
            if len(found) == count_at_lead:  # It led to nothing, so it stands alone.
                found.append(Passage(_heading(title), lead))
            lead = ""
        if block.kind == "title":
            if title and len(found) == count_at_title:
                found += [Passage("", piece) for piece in _pieces([title])]
            title, count_at_title = block.text, len(found)
        elif leads:
            lead, count_at_lead = sentences.pop(0), len(found)
        found += [Passage(_heading(title, lead), piece) for piece in _pieces(sentences)]
        before = block
    return list(dict.fromkeys(found))


def _blocks(text: str) -> Iterator[_Block]:
    """A wrapped line goes on in the next. One that is short, or has ended its sentence, does not."""
    kind: Literal["item", "prose"] = "prose"
    held: list[str] = []
    lines = [" ".join(line.split()) for line in unicodedata.normalize("NFC", without_controls(text)).splitlines()]
    for line, following in zip([*lines, ""], [*lines[1:], "", ""], strict=False):
        line = _EMPHASIS.sub("", _LINK.sub(r"\1 (\2)", "" if _RULE.fullmatch(line) else line))
        title, item = _TITLE.match(line), _ITEM.match(line)
        is_underlined = bool(line and not held and re.fullmatch(r"={3,}|-{3,}", following))
        is_finished = held and (len(held[-1]) < _SHORT_LINE or held[-1][-1:] in ".!?:|") and not line[:1].islower()
        if held and (title or item or not line or is_finished):
            yield _Block(kind, " ".join(held))
            held = []
        if title or is_underlined:
            yield _Block("title", line[title.end() if title else 0 :])
        elif line:
            kind = kind if held else "item" if item else "prose"
            held.append(line[item.end() if item else 0 :])
        else:
            yield _Block("gap")


def _is_lead(sentence: str, block: _Block, before: _Block) -> bool:
    is_plain_title = block.kind == "prose" and before.kind == "gap" and len(sentence) < _SHORT_LINE
    ends_open = sentence.endswith(("?", ":")) or (is_plain_title and sentence[-1].isalpha() and ":" not in sentence)
    return ends_open and len(sentence) <= _LONGEST_HEADING


def _heading(*parts: str) -> str:
    cut = (part[:_LONGEST_HEADING] for part in parts if part)
    return " ".join(part if part[-1] in ".!?:" else f"{part}:" for part in cut)


def _pieces(sentences: list[str]) -> list[str]:
    """A sentence that makes no sense alone, such as "Yes." or "It is free.", stays with its neighbour."""
    pieces: list[str] = []
    for sentence in (part for whole in sentences for part in textwrap.wrap(whole, _LONGEST_PASSAGE)):
        leans = pieces and (_REFERS_BACK.match(sentence) or len(pieces[-1]) < _TOO_SHORT_ALONE)
        if leans and len(pieces[-1]) + len(sentence) < _LONGEST_PASSAGE:
            pieces[-1] += f" {sentence}"
        else:
            pieces.append(sentence)
    return [piece for piece in pieces if any(map(str.isalnum, piece))]
