"""Events that were acknowledged to a platform and must still be answered, even after a crash."""

from sqlalchemy import ColumnElement, Connection, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._store._part import Part
from emotone.engine._store._tables import FINISHED, WAITING, inbox


class Inbox(Part):
    async def add(self, sender: Conversation, event: str, payload: str) -> bool:
        """Commit an event. Return False if it has been seen before."""
        return await self._about(sender, lambda connection: self._insert(connection, sender, event, payload))

    async def pending(self, platform: str) -> list[tuple[str, str]]:
        """The id and payload of each unfinished event, in order of arrival."""
        return await self._read(inbox.c.platform == platform)

    async def finish(self, platform: str, event: str) -> None:
        """Erase all but the event's id, by which a redelivery is known."""
        erase = update(inbox).filter_by(platform=platform, event=event).values(FINISHED)
        await self._database.transact(lambda connection: connection.execute(erase).close())

    def _insert(
        self, connection: Connection, sender: Conversation, event: str, payload: str, gateway: int | None = None
    ) -> bool:
        key = {"platform": sender.platform, "event": event}
        if connection.scalar(select(inbox.c.id).filter_by(**key)) is not None:
            return False
        row = {"at": self._clock(), "owner": self._cipher.owner(sender), "payload": self._cipher.seal(payload)}
        connection.execute(insert(inbox), {**key, **row, "gateway": gateway})
        return True

    async def _read(self, which: ColumnElement[bool]) -> list[tuple[str, str]]:
        query = select(inbox.c.event, inbox.c.payload).where(WAITING, which).order_by(inbox.c.id)
        rows = await self._database.transact(lambda connection: connection.execute(query).all())
        return [(row.event, self._cipher.open_text(row.payload)) for row in rows]
