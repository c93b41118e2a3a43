"""All that is kept about one user: showing it, and erasing it on request or with age."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._records import Concern, Reading, Words
from emotone.engine._store._database import HOUSEKEEPING
from emotone.engine._store._part import Part
from emotone.engine._store._tables import FINISHED, conversations, exchanges, inbox, users

_DAY = 86_400
_INBOX_DAYS = 2
"""Telegram redelivers for one day, so an update's id is needed no longer than this."""


class PersonalData(Part):
    async def moods(self, conversation: Conversation) -> list[tuple[float, str]]:
        query = (
            select(exchanges.c.at, exchanges.c.reading)
            .join(conversations)
            .where(conversations.c.owner == self._cipher.owner(conversation))
            .order_by(exchanges.c.id)
        )
        rows = await self._about(conversation, lambda connection: connection.execute(query).all())

        def decrypt() -> list[tuple[float, str]]:
            readings = ((row.at, self._cipher.open(row.reading, Reading)) for row in rows)
            return [(at, reading.user_emotion) for at, reading in readings if reading.user_emotion]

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
        return {
            "platform": conversation.platform,
            "user": conversation.user,
            "keep_history": await self.keeps_history(conversation),
            "conversations": await asyncio.to_thread(lambda: [self._describe(*pair) for pair in found]),
        }

    async def keeps_history(self, conversation: Conversation) -> bool:
        query = select(users.c.keep_history).filter_by(owner=self._cipher.owner(conversation))
        return await self._about(conversation, lambda connection: connection.scalar(query)) is not False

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
            finish = update(inbox).filter_by(owner=owner).values(FINISHED)
            last = connection.scalar(select(inbox.c.id).filter_by(platform=conversation.platform, event=event))
            connection.execute(finish if last is None else finish.where(inbox.c.id <= last))
            return ids

        return await self._about(conversation, erase)

    async def expire(self, days: int) -> set[int]:
        """Erase what is older than this, and return the ids of the conversations that lost something."""
        now = self._clock()
        old, idle = exchanges.c.at < now - days * _DAY, conversations.c.used_at < now - days * _DAY

        def erase(connection: Connection) -> set[int]:
            ids = {
                *connection.scalars(select(exchanges.c.conversation).where(old).distinct()),
                *connection.scalars(select(conversations.c.id).where(idle)),
            }
            connection.execute(delete(exchanges).where(old))
            connection.execute(delete(conversations).where(idle))
            for row in connection.execute(select(conversations).where(conversations.c.concern.is_not(None))).all():
                if self._cipher.open(row.concern, Concern).disclosed_at < now - days * _DAY:
                    unchanged = update(conversations).filter_by(id=row.id, concern=row.concern)
                    connection.execute(unchanged.values(concern=None))
                    ids.add(row.id)
            gone = ~exists().where(conversations.c.owner == users.c.owner)
            connection.execute(delete(users).where(users.c.keep_history, gone))
            connection.execute(delete(inbox).where(inbox.c.at < now - min(days, _INBOX_DAYS) * _DAY))
            return ids

        return await self._database.transact(erase, HOUSEKEEPING)

    def _describe(self, row: Row[Any], its_exchanges: list[Row[Any]]) -> dict[str, object]:
        concern = self._cipher.open(row.concern, Concern) if row.concern else None
        return {
            **{part: getattr(row, part) or None for part in ("server", "channel", "thread")},
            "chosen_emotion": json.loads(self._cipher.open_text(row.choice)) if row.choice else None,
            "crisis": {name: _iso(at) for name, at in concern} if concern else None,
            "exchanges": [
                {
                    "at": _iso(exchange.at),
                    **(self._cipher.open(exchange.words, Words).model_dump(mode="json") if exchange.words else {}),
                    **self._cipher.open(exchange.reading, Reading).model_dump(mode="json"),
                }
                for exchange in its_exchanges
            ],
        }


def _iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
