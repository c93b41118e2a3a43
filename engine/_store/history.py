"""One conversation's exchanges, kept notes and state."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, delete, exists, func, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._errors import NoteError
from emotone.engine._records import (
    Choice,
    Concern,
    Exchange,
    KeptNote,
    Preferences,
    Profile,
    Snapshot,
    StoredReading,
    Words,
)
from emotone.engine._store.inbox import finish_up_to
from emotone.engine._store.part import Part
from emotone.engine._store.tables import conversations, exchanges, kept_notes, place_columns, users

NOTE_CHARACTERS = 200
MOST_NOTES = 50

HISTORY_STEP = 32
"""Old exchanges leave the context this many at a time: a sliding window would miss the prefix cache on every turn."""

_HAS_WORDS = exchanges.c.words.is_not(None)


class History(Part):
    async def load(self, conversation: Conversation, *, create: bool = False) -> Snapshot:
        """With `create`, a new conversation gets its id, unless the user has the history off."""

        def read(connection: Connection) -> Snapshot:
            profile = self._profile(connection, conversation)
            row = connection.execute(select(conversations).filter_by(**self._key(conversation))).first()
            kept = self._kept_notes(connection, conversation)
            if row is None:
                wanted = create and profile.keep_history
                return Snapshot(self._save(connection, conversation) if wanted else None, profile, kept_notes=kept)
            wishes = self._open(row, conversations.c.choice, Preferences) or Preferences()
            concern = self._open(row, conversations.c.concern, Concern)
            newest, stored = self._newest(connection, row.id)
            return Snapshot(row.id, profile, wishes.choice, concern, newest, stored, kept, wishes.persona)

        return await self._about(conversation, read)

    async def add_exchange(
        self,
        conversation: Conversation,
        snapshot: Snapshot,
        words: Words,
        reading: StoredReading,
        replaces: int | None = None,
    ) -> None:
        """Add an exchange to the conversation that `snapshot` was loaded from."""
        now, sealed = self._clock(), {"words": self._cipher.seal(words), "reading": self._cipher.seal(reading)}
        since = select(exchanges).filter_by(conversation=snapshot.id).where(_HAS_WORDS)
        since = since.where(exchanges.c.id > max((exchange.id for exchange in snapshot.exchanges), default=0))

        def is_twin(other: Row[Any]) -> bool:
            """Whether a row holds this exchange already, from a retried commit or from another process."""
            theirs = self._open(other, exchanges.c.words, Words)
            return other.words == sealed["words"] or bool(theirs and {*words.events} & {*theirs.events})

        def write(connection: Connection) -> None:
            if not connection.execute(update(conversations).filter_by(id=snapshot.id).values(used_at=now)).rowcount:
                return  # Another process has erased the user meanwhile.
            if replaces is not None:
                connection.execute(update(exchanges).filter_by(id=replaces).where(_HAS_WORDS).values(**sealed))
            elif not any(map(is_twin, connection.execute(since).all())):
                connection.execute(insert(exchanges), {"conversation": snapshot.id, "at": now, **sealed})

        await self._about(conversation, write)

    async def named(self, conversation_id: int, ids: Collection[int]) -> tuple[Exchange, ...]:
        query = _exchanges_of(conversation_id).where(exchanges.c.id.in_(ids))
        return self._opened(await self._database.read(lambda connection: connection.execute(query).all()))

    async def page(self, conversation_id: int, after: int, last: int, size: int) -> tuple[tuple[Exchange, ...], int]:
        """The next exchanges between two ids, and the id up to which all have now been read."""
        query = _exchanges_of(conversation_id).where(exchanges.c.id.between(after + 1, last))
        query = query.order_by(exchanges.c.id).limit(size)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        return await asyncio.to_thread(self._opened, rows), rows[-1].id if rows else last

    async def keep_note(self, conversation: Conversation, text: str) -> None:
        """Raises NoteError if it cannot be kept. Keeping the same note again changes nothing."""
        if not 0 < len(text) <= NOTE_CHARACTERS:
            raise NoteError(f"A note needs some words, and at most {NOTE_CHARACTERS} characters. Split a longer one.")

        def write(connection: Connection) -> None:
            if not self._profile(connection, conversation).keep_history:
                raise NoteError("Your history is off, so I keep no notes. Turn it on with /privacy on.")
            here = self._save(connection, conversation)
            rows = connection.execute(_notes_of(self._cipher.owner(conversation))).all()
            if any(row.conversation == here and self._open_text(row, kept_notes.c.text) == text for row in rows):
                return
            if len(rows) >= MOST_NOTES:
                raise NoteError(f"I keep at most {MOST_NOTES} notes. Delete one with /memory, in our direct chat.")
            number = 1 + max((row.number for row in rows), default=0)
            note = {"conversation": here, "number": number, "at": self._clock(), "text": self._cipher.seal(text)}
            connection.execute(insert(kept_notes), note)

        await self._about(conversation, write)

    async def delete_note(self, user: Conversation, note_id: int) -> list[int]:
        """Return the ids of the user's conversations, whose cached prompts may hold it."""
        theirs = select(conversations.c.id).filter_by(owner=self._cipher.owner(user))

        def erase(connection: Connection) -> list[int]:
            connection.execute(delete(kept_notes).filter_by(id=note_id).where(kept_notes.c.conversation.in_(theirs)))
            return list(connection.scalars(theirs))

        return await self._about(user, erase)

    async def reset(self, conversation: Conversation, event: str | None = None) -> list[int]:
        """Erase the text, and the user's inbox up to `event`. Return the conversation's id if it has one."""

        def erase(connection: Connection) -> list[int]:
            ids = list(connection.scalars(select(conversations.c.id).filter_by(**self._key(conversation))))
            connection.execute(update(exchanges).where(exchanges.c.conversation.in_(ids)).values(words=None))
            finish_up_to(connection, self._cipher.owner(conversation), conversation.platform, event)
            return ids

        return await self._about(conversation, erase)

    async def set_choice(self, conversation: Conversation, choice: Choice) -> None:
        await self._prefer(conversation, choice=choice)

    async def set_persona(self, conversation: Conversation, persona: str) -> None:
        await self._prefer(conversation, persona=persona)

    async def set_concern(self, conversation: Conversation, concern: Concern) -> None:
        def write(connection: Connection) -> None:
            if self._profile(connection, conversation).keep_history:
                self._save(connection, conversation, concern=self._cipher.seal(concern))

        await self._about(conversation, write)

    async def has_concern(self, user: Conversation, is_over: Callable[[Concern, int], bool]) -> bool:
        """Whether the user has a concern, from any place. One that `is_over`, given the turns since, is erased."""
        owner = self._cipher.owner(user)
        their_turns = (
            select(func.count()).select_from(exchanges.join(conversations)).where(conversations.c.owner == owner)
        )

        def review(connection: Connection) -> bool:
            found = False
            for row in connection.execute(select(conversations).where(_concerns_of(owner))).all():
                if concern := self._open(row, conversations.c.concern, Concern):
                    turns = connection.execute(their_turns.where(exchanges.c.at >= concern.disclosed_at)).scalar_one()
                    if is_over(concern, turns):
                        connection.execute(update(conversations).filter_by(id=row.id).values(concern=None))
                    else:
                        found = True
            return found

        return await self._about(user, review)

    async def mark_told(self, conversation: Conversation) -> bool:
        """Return False if the user had been told already."""

        def write(connection: Connection) -> bool:
            if self._profile(connection, conversation).told:
                return False
            connection.execute(insert(users).values(owner=self._cipher.owner(conversation), keep_history=True))
            return True

        return await self._about(conversation, write)

    async def _prefer(self, conversation: Conversation, **changes: object) -> None:
        def write(connection: Connection) -> None:
            row = connection.execute(select(conversations).filter_by(**self._key(conversation))).first()
            old = self._open(row, conversations.c.choice, Preferences) or Preferences()
            self._save(connection, conversation, choice=self._cipher.seal(old.model_copy(update=changes)))

        await self._about(conversation, write)

    def _key(self, conversation: Conversation) -> dict[str, str]:
        return {"owner": self._cipher.owner(conversation), **place_columns(conversation)}

    def _profile(self, connection: Connection, conversation: Conversation) -> Profile:
        """A user has a row from the moment that they are told what is stored."""
        owner = self._cipher.owner(conversation)
        switch = select(users.c.keep_history).filter_by(owner=owner).scalar_subquery()
        keep, concerned = connection.execute(select(switch, exists().where(_concerns_of(owner)))).one()
        return Profile(told=keep is not None, keep_history=keep is not False, concerned=concerned)

    def _save(self, connection: Connection, conversation: Conversation, **sealed: bytes | None) -> int:
        key, values = self._key(conversation), {"used_at": self._clock(), **sealed}
        if not connection.execute(update(conversations).filter_by(**key).values(values)).rowcount:
            connection.execute(insert(conversations).values({**key, **values}))
        return int(connection.execute(select(conversations.c.id).filter_by(**key)).scalar_one())

    def _newest(self, connection: Connection, conversation_id: int) -> tuple[tuple[Exchange, ...], int]:
        """The exchanges for the context, and how many there are in all."""
        live = _exchanges_of(conversation_id)
        count = connection.execute(live.with_only_columns(func.count(exchanges.c.id))).scalar_one()
        wanted = count - max(0, count // HISTORY_STEP - 1) * HISTORY_STEP
        rows = connection.execute(live.order_by(exchanges.c.id.desc()).limit(wanted)).all()
        return self._opened(rows[::-1]), count

    def _opened(self, rows: Sequence[Row[Any]]) -> tuple[Exchange, ...]:
        return tuple(
            Exchange(row.id, row.at, words, reading)
            for row in rows
            if (words := self._open(row, exchanges.c.words, Words))
            and (reading := self._open(row, exchanges.c.reading, StoredReading))
        )

    def _kept_notes(self, connection: Connection, conversation: Conversation) -> tuple[KeptNote, ...]:
        """A note is used where it was made, and in the user's direct chat, which nobody else sees."""
        query = _notes_of(self._cipher.owner(conversation))
        if not conversation.private:
            query = query.where(*(conversations.c[name] == id_ for name, id_ in place_columns(conversation).items()))
        return tuple(
            KeptNote(row.id, row.number, row.at, text)
            for row in connection.execute(query)
            if (text := self._open_text(row, kept_notes.c.text))
        )


def _exchanges_of(conversation_id: int) -> Select[Any]:
    return select(exchanges).where(exchanges.c.conversation == conversation_id, _HAS_WORDS)


def _notes_of(owner: str) -> Select[Any]:
    return select(kept_notes).join(conversations).where(conversations.c.owner == owner).order_by(kept_notes.c.id)


def _concerns_of(owner: str) -> ColumnElement[bool]:
    return (conversations.c.owner == owner) & conversations.c.concern.is_not(None)
