"""Turns what the search finds into notes for the generator, and keeps each conversation's index up to date."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

from cachetools import LRUCache

from emotone.engine._conversation import Conversation
from emotone.engine._memory.index import (
    KEPT,
    MOST_FOUND,
    PASSAGE_CHARACTERS,
    Entry,
    Index,
    Source,
    entries_of_message,
    entry_of_note,
    passages,
    question_answered,
)
from emotone.engine._pacing import Clock, time_zone_named
from emotone.engine._records import Exchange, Snapshot
from emotone.engine._store import Store

_CACHE_BYTES = 64_000_000
_OVERHEAD_BYTES = 2_000
_PAGE = 500
"""The exchanges that are read at a time, so that building an index never holds the store or the event loop for long."""
_EARLIER_SECONDS = 12 * 3600
"""The user's time zone may not be known, so something this recent is not given a day."""
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_ASKS_WHAT_IS_KEPT = re.compile(r"\bwhat\b.{0,40}\b(remember|know about me)\b", re.IGNORECASE)


class Recollection(NamedTuple):
    at: float
    note: str
    message: str | None
    """The whole message that it quotes. None for a note that the user asked to have kept."""


@dataclass(frozen=True)
class _Indexed:
    """An index of a conversation's first `count` exchanges."""

    index: Index = field(default_factory=Index)
    count: int = 0
    last_id: int = 0

    def extended(self, exchanges: Sequence[Exchange], count: int, last_id: int) -> "_Indexed":
        """`exchanges` may begin with some that are indexed already."""

        def entries() -> Iterator[Entry]:
            reply_before, id_before = "", 0
            for exchange in exchanges:
                if exchange.id > self.last_id:
                    yield from entries_of_message(exchange.id, exchange.words.said, reply_before, id_before)
                # Otherwise a short answer to a care question would be found by that question's words.
                reply_before = "" if exchange.words.care else exchange.words.reply
                id_before = exchange.id

        return _Indexed(self.index.extended(entries()), count, last_id)


class Recall:
    """Indexes live in memory alone. What they find is read from the store again, so erased text is never recalled."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._history, self._personal = store.history, store.personal
        self._clock = clock
        self._indexes = LRUCache[int, _Indexed](_CACHE_BYTES, lambda kept: kept.index.bytes + _OVERHEAD_BYTES)

    async def about(self, conversation: Conversation, message: str, snapshot: Snapshot) -> list[Recollection]:
        """What bears on the message, oldest first. Recent turns count too, as the prompt may have dropped them."""
        if snapshot.id is None or not (snapshot.exchanges or snapshot.kept_notes):
            return []
        index = await self._index(snapshot.id, snapshot)
        notes = (entry_of_note(note.id, note.text) for note in snapshot.kept_notes)
        found = await asyncio.to_thread(lambda: index.extended(notes).search(message))
        if not found and _ASKS_WHAT_IS_KEPT.search(message):
            found = [Source(note.id, KEPT) for note in snapshot.kept_notes[-MOST_FOUND:]]
        recalled = [
            Recollection(note.at, f"They asked you to remember: {note.text}", None)
            for note in snapshot.kept_notes
            if Source(note.id, KEPT) in found
        ]
        said = [source for source in found if source.part != KEPT]
        exchanges = {exchange.id: exchange for exchange in snapshot.exchanges}
        needed = {source.id for source in said} | {source.asked_in for source in said if source.asked_in}
        if older := needed - exchanges.keys():
            exchanges |= {exchange.id: exchange for exchange in await self._history.named(snapshot.id, older)}
        zone = time_zone_named(await self._personal.time_zone(conversation) if said else None)
        for source in sorted(said):
            if exchange := exchanges.get(source.id):
                passage = passages(exchange.words.said)[source.part]
                note = f"{_when(exchange.at, self._clock(), zone)} they said: {passage}"
                asking = exchanges.get(source.asked_in)
                if asking and not asking.words.care and (question := question_answered(passage, asking.words.reply)):
                    note += f" (you had asked: {question[-PASSAGE_CHARACTERS:]})"
                recalled.append(Recollection(exchange.at, note, exchange.words.message))
        return sorted(recalled, key=lambda recollection: recollection.at)

    def forget(self, conversation_id: int) -> None:
        self._indexes.pop(conversation_id, None)

    async def _index(self, conversation_id: int, snapshot: Snapshot) -> Index:
        before = self._indexes.setdefault(conversation_id, _Indexed())
        last_id = max((exchange.id for exchange in snapshot.exchanges), default=0)
        new = sum(exchange.id > before.last_id for exchange in snapshot.exchanges)
        if before.count + new == snapshot.stored:
            now = await asyncio.to_thread(before.extended, snapshot.exchanges, snapshot.stored, last_id)
        else:  # After a restart, or when another process has added or erased some.
            now = _Indexed()
            while now.last_id < last_id:
                page, end = await self._history.page(conversation_id, now.last_id, last_id, _PAGE)
                now = await asyncio.to_thread(now.extended, page, snapshot.stored, end)
        if self._indexes.get(conversation_id) is before:  # It was not erased meanwhile.
            self._indexes[conversation_id] = now
        return now.index


def _when(at: float, now: float, zone: tzinfo) -> str:
    """In the words that the generator was trained on."""
    then = datetime.fromtimestamp(at, zone)
    days = (datetime.fromtimestamp(now, zone).date() - then.date()).days
    if now - at < _EARLIER_SECONDS or days == 0:
        return "Earlier"
    wordings = (
        (2, "Yesterday"),
        (7, f"On {_WEEKDAYS[then.weekday()]}"),
        (14, "Last week"),
        (21, "Two weeks ago"),
        (28, "Three weeks ago"),
        (45, "Last month"),
        (330, f"In {_MONTHS[then.month - 1]}"),
        (550, "Last year"),
    )
    return next((wording for limit, wording in wordings if days < limit), f"In {then.year}")
