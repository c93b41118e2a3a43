"""Puts what the searches found into a request."""

from collections.abc import Sequence
from dataclasses import replace

from emotone.engine._chat.lore import Excerpt
from emotone.engine._memory.recall import Recollection
from emotone.engine._protocol import Request
from emotone.engine._respond.phrases import LINK


def with_notes(request: Request, lore: Sequence[Excerpt], recalled: Sequence[Recollection]) -> Request:
    turns = {turn.text: number for number, turn in enumerate(request.turns) if turn.role == "user"}
    return replace(
        request,
        notes=(*(each.note for each in recalled), *(each.text for each in lore), *request.notes),
        links=frozenset(link for each in lore for link in LINK.findall(each.text)),
        quoted_turns=tuple((each.note, turns[each.message]) for each in recalled if each.message in turns),
    )
