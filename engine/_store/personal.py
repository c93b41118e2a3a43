"""All that is kept about one user: showing it, and erasing it on request or with age."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, Connection, Row, delete, exists, func, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._records import Concern, Preferences, Retention, StoredReading
from emotone.engine._store.database import HOUSEKEEPING
from emotone.engine._store.inbox import finish_up_to
from emotone.engine._store.part import Part
from emotone.engine._store.tables import conversations, exchanges, inbox, kept_notes, named_values, users

_DAY = 86_400
_RETENTION = "retention"
_TIME_ZONE_OF = "time zone of "
"""With a user's digest after it, the name of their time zone among the store's named values."""
_INBOX_DAYS = 2
"""Telegram redelivers for one day, so an update's id is needed no longer than this."""


class PersonalData(Part):
    async def moods(self, conversation: Conversation) -> list[tuple[float, str]]:
        query = (
            select(exchanges)
            .join(conversations)
            .where(conversations.c.owner == self._cipher.owner(conversation))
            .order_by(exchanges.c.id)
        )
        rows = await self._about(conversation, lambda connection: connection.execute(query).all())

        def decrypt() -> list[tuple[float, str]]:
            readings = ((row.at, self._open(row, exchanges.c.reading, StoredReading)) for row in rows)
            return [(at, reading.user_emotion) for at, reading in readings if reading and reading.user_emotion]

        return await asyncio.to_thread(decrypt)

    async def export(self, conversation: Conversation) -> dict[str, object]:
        owner = self._cipher.owner(conversation)

        def read(connection: Connection) -> list[tuple[Row[Any], list[Row[Any]]]]:
            in_order = select(exchanges).order_by(exchanges.c.id)
            return [
                (row, list(connection.execute(in_order.filter_by(conversation=row.id))))
                for row in connection.execute(select(conversations).filter_by(owner=owner)).all()
            ]

        found = await self._about(conversation, read)
        theirs = select(kept_notes, conversations.c.server, conversations.c.channel, conversations.c.thread)
        theirs = theirs.join(conversations).where(conversations.c.owner == owner).order_by(kept_notes.c.id)
        kept = await self._about(conversation, lambda connection: connection.execute(theirs).all())
        return {
            "platform": conversation.platform,
            "user": conversation.user,
            "keep_history": await self.keeps_history(conversation),
            "time_zone": await self.time_zone(conversation),
            "notes": [
                {"at": _iso(row.at), "text": self._open_text(row, kept_notes.c.text), **_place_of(row)} for row in kept
            ],
            "conversations": await asyncio.to_thread(lambda: [self._describe(*pair) for pair in found]),
        }

    async def time_zone(self, conversation: Conversation) -> str | None:
        query = select(named_values).filter_by(name=_TIME_ZONE_OF + self._cipher.owner(conversation))
        row = await self._about(conversation, lambda connection: connection.execute(query).first())
        return self._open_text(row, named_values.c.value)

    async def set_time_zone(self, conversation: Conversation, zone: str) -> bool:
        owner = self._cipher.owner(conversation)

        def write(connection: Connection) -> bool:
            if connection.scalar(select(users.c.keep_history).filter_by(owner=owner)) is False:
                return False
            connection.execute(delete(named_values).filter_by(name=_TIME_ZONE_OF + owner))
            connection.execute(insert(named_values).values(name=_TIME_ZONE_OF + owner, value=self._cipher.seal(zone)))
            return True

        return await self._about(conversation, write)

    async def keeps_history(self, conversation: Conversation) -> bool:
        query = select(users.c.keep_history).filter_by(owner=self._cipher.owner(conversation))
        return await self._database.read(lambda connection: connection.scalar(query)) is not False

    async def set_keep_history(self, conversation: Conversation, keep: bool) -> None:
        owner = self._cipher.owner(conversation)

        def write(connection: Connection) -> None:
            connection.execute(delete(users).filter_by(owner=owner))
            connection.execute(insert(users).values(owner=owner, keep_history=keep))

        await self._about(conversation, write)

    async def erase(self, conversation: Conversation, event: str | None = None) -> list[int]:
        """Return the erased conversations' ids. A wish to keep nothing stays, or erasing would undo it.

        If the `event` that asked for this is in the inbox, those that came after it stay there, to be answered.
        """
        owner = self._cipher.owner(conversation)

        def erase(connection: Connection) -> list[int]:
            ids = list(connection.scalars(select(conversations.c.id).filter_by(owner=owner)))
            connection.execute(delete(conversations).filter_by(owner=owner))
            connection.execute(delete(users).filter_by(owner=owner, keep_history=True))
            connection.execute(delete(named_values).filter_by(name=_TIME_ZONE_OF + owner))
            finish_up_to(connection, owner, conversation.platform, event)
            return ids

        return await self._about(conversation, erase)

    async def retention(self, days: int | None = None) -> Retention:
        """Record `days`, if given, and return what is on record. So one process's default never shortens another's."""

        def settle(connection: Connection) -> Retention:
            row = connection.execute(select(named_values).filter_by(name=_RETENTION)).first()
            recorded = self._open(row, named_values.c.value, Retention)
            wanted = Retention(days=days) if days else recorded or self._default_retention(connection)
            if wanted != recorded:
                connection.execute(delete(named_values).filter_by(name=_RETENTION))
                connection.execute(insert(named_values).values(name=_RETENTION, value=self._cipher.seal(wanted)))
            return wanted

        return await self._database.transact(settle, HOUSEKEEPING)

    def _default_retention(self, connection: Connection) -> Retention:
        """The default, for a store with none on record.

        Expiry is put off if it holds older data, as its bot may keep more.
        """
        now, span = self._clock(), Retention().days * _DAY
        ages = (exchanges.c.at, conversations.c.used_at)
        has_older = any(connection.scalar(select(exists().where(at < now - span))) for at in ages)
        return Retention(not_before=now + span if has_older else 0)

    async def expire(self, retention: Retention) -> set[int]:
        """Erase what is too old, and return the ids of the conversations that lost something."""
        now, days = self._clock(), retention.days
        cutoff = now - days * _DAY if now >= retention.not_before else 0
        old, idle = exchanges.c.at < cutoff, conversations.c.used_at < cutoff

        def erase(connection: Connection) -> set[int]:
            ids = {
                *connection.scalars(select(exchanges.c.conversation).where(old).distinct()),
                *connection.scalars(select(conversations.c.id).where(idle)),
            }
            connection.execute(delete(exchanges).where(old))
            connection.execute(delete(conversations).where(idle))
            for row in connection.execute(select(conversations).where(conversations.c.concern.is_not(None))).all():
                concern = self._open(row, conversations.c.concern, Concern)
                if concern and concern.disclosed_at < cutoff:
                    unchanged = update(conversations).filter_by(id=row.id, concern=row.concern)
                    connection.execute(unchanged.values(concern=None))
                    ids.add(row.id)
            gone = ~exists().where(conversations.c.owner == users.c.owner)
            connection.execute(delete(users).where(users.c.keep_history, gone))
            in_use = exists().where(conversations.c.owner == func.substr(named_values.c.name, len(_TIME_ZONE_OF) + 1))
            connection.execute(delete(named_values).where(named_values.c.name.startswith(_TIME_ZONE_OF), ~in_use))
            connection.execute(delete(inbox).where(inbox.c.at < now - min(days, _INBOX_DAYS) * _DAY))
            return ids

        return await self._database.transact(erase, HOUSEKEEPING)

    def _describe(self, row: Row[Any], its_exchanges: list[Row[Any]]) -> dict[str, object]:
        def content(row: Row[Any], column: Column[bytes]) -> dict[str, object]:
            fields: dict[str, object] = json.loads(self._open_text(row, column) or "{}")
            fields.pop("vectors", None)  # They only repeat the words.
            return fields

        concern = self._open(row, conversations.c.concern, Concern)
        wishes = (self._open(row, conversations.c.choice, Preferences) or Preferences()).model_dump(mode="json")
        return {
            **_place_of(row),
            "chosen_emotion": wishes["choice"],
            "persona": wishes["persona"] or None,
            "crisis": {name: _iso(at) for name, at in concern} if concern else None,
            "exchanges": [
                {
                    "at": _iso(exchange.at),
                    **content(exchange, exchanges.c.words),
                    **content(exchange, exchanges.c.reading),
                }
                for exchange in its_exchanges
            ],
        }


def _place_of(row: Row[Any]) -> dict[str, str | None]:
    return {part: getattr(row, part) or None for part in ("server", "channel", "thread")}


def _iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
