"""Turns what the search finds into notes for the generator, and keeps each conversation's index up to date."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

from cachetools import LRUCache

from emotone.engine._conversation import Conversation
from emotone.engine._memory.index import (
    KEPT,
    PASSAGE_CHARACTERS,
    Entry,
    Index,
    Source,
    passages,
    question_answered,
    searched_texts,
)
from emotone.engine._memory.search import MOST_FOUND, Meaning, best_of_each
from emotone.engine._memory.vectors import is_of
from emotone.engine._pacing import Clock, time_zone_named
from emotone.engine._records import Exchange, KeptNote, Snapshot
from emotone.engine._store import Store

_CACHE_BYTES = 128_000_000
_OVERHEAD_BYTES = 2_000
_PAGE = 500
"""The exchanges that are read at a time, so that building an index never holds the store or the event loop for long."""
_MOST_READ_AGAIN = 250
"""Of the passages that were stored without this finder's vector, the newest get one. Words find the rest."""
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
    notes: Mapping[int, Entry] = field(default_factory=dict)
    """The kept notes, by id."""

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + (1 + len(self.notes)) * _OVERHEAD_BYTES


class Recall:
    """Indexes live in memory alone. What they find is read from the store again, so erased text is never recalled."""

    def __init__(self, store: Store, meaning: Meaning, clock: Clock) -> None:
        self._history, self._personal = store.history, store.personal
        self._meaning = meaning
        self._clock = clock
        self._indexes = LRUCache[int, _Indexed](_CACHE_BYTES, lambda kept: kept.nbytes)

    async def vectors(self, message: str, snapshot: Snapshot) -> tuple[bytes, ...]:
        """To be stored with a message, so that no index need read it again."""
        texts = searched_texts(message, _asking(snapshot.exchanges[-1] if snapshot.exchanges else None))
        return tuple(filter(None, await asyncio.to_thread(self._meaning.vectors, texts)))

    async def about(self, conversation: Conversation, message: str, snapshot: Snapshot) -> list[Recollection]:
        """What bears on the message, oldest first. Recent turns count too, as the prompt may have dropped them."""
        if snapshot.id is None or not (snapshot.exchanges or snapshot.kept_notes):
            return []
        found = await asyncio.to_thread(self._search, await self._index(snapshot.id, snapshot), message)
        if _ASKS_WHAT_IS_KEPT.search(message):
            found += [Source(note.id, KEPT) for note in snapshot.kept_notes[-MOST_FOUND:]]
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
        told_at = ""
        for source in sorted(said):
            if exchange := exchanges.get(source.id):
                passage = passages(exchange.words.said)[source.part]
                told_before, told_at = told_at, _when(exchange.at, self._clock(), zone)
                note = f"{'After that' if told_at == told_before else told_at} they said: {passage}"
                if question := question_answered(passage, _asking(exchanges.get(source.asked_in))):
                    note += f" (you had asked: {question[-PASSAGE_CHARACTERS:]})"
                recalled.append(Recollection(exchange.at, note, exchange.words.message))
        return sorted(recalled, key=lambda recollection: recollection.at)

    def forget(self, conversation_id: int) -> None:
        self._indexes.pop(conversation_id, None)

    def _search(self, indexed: _Indexed, message: str) -> list[Source]:
        index = indexed.index.extended([*indexed.notes.values()], self._meaning.version)
        return best_of_each(map(index.search, self._meaning.queries(message)))

    async def _index(self, conversation_id: int, snapshot: Snapshot) -> _Indexed:
        before = self._indexes.setdefault(conversation_id, _Indexed())
        last_id = max((exchange.id for exchange in snapshot.exchanges), default=0)
        new = sum(exchange.id > before.last_id for exchange in snapshot.exchanges)
        if before.count + new == snapshot.stored:
            index = before.index
            entries = [entry for entry in _entries(snapshot.exchanges) if entry.source.id > before.last_id]
        else:  # After a restart, or when another process has added or erased some.
            index, entries = Index(), await self._all_entries(conversation_id, last_id)

        def extend() -> _Indexed:
            extended = index.extended(self._with_vectors(entries), self._meaning.version)
            notes = self._with_vectors([before.notes.get(note.id) or _entry_of(note) for note in snapshot.kept_notes])
            return _Indexed(extended, snapshot.stored, last_id, {entry.source.id: entry for entry in notes})

        now = await asyncio.to_thread(extend)
        if self._indexes.get(conversation_id) is before:  # It was not erased meanwhile.
            self._indexes[conversation_id] = now
        return now

    async def _all_entries(self, conversation_id: int, last_id: int) -> list[Entry]:
        entries: list[Entry] = []
        end, before = 0, None
        while end < last_id:
            page, end = await self._history.page(conversation_id, end, last_id, _PAGE)
            entries += await asyncio.to_thread(list, _entries(page, before))
            before = page[-1] if page else before
        return entries

    def _with_vectors(self, entries: Sequence[Entry]) -> list[Entry]:
        version = self._meaning.version
        lacking = [entry.text for entry in entries if not is_of(version, entry.vector)][-_MOST_READ_AGAIN:]
        made = dict(zip(lacking, self._meaning.vectors(lacking), strict=True))
        return [entry._replace(vector=made[entry.text]) if entry.text in made else entry for entry in entries]


def _entries(exchanges: Sequence[Exchange], before: Exchange | None = None) -> Iterator[Entry]:
    for exchange in exchanges:
        said, asking = exchange.words.said, _asking(before)
        asked_in = before.id if before and question_answered(said, asking) else 0
        vectors = iter(exchange.words.vectors)
        for part, text in enumerate(searched_texts(said, asking)):
            yield Entry(Source(exchange.id, part, asked_in), text, next(vectors, b""))
        before = exchange


def _entry_of(note: KeptNote) -> Entry:
    return Entry(Source(note.id, KEPT), note.text)


def _asking(exchange: Exchange | None) -> str:
    """The reply that the next message may answer. Never a care question, or its words would find that answer."""
    return exchange.words.reply if exchange and not exchange.words.care else ""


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
