"""Events that were acknowledged to a platform and must still be answered, even after a crash."""

from sqlalchemy import Connection, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._store._part import Part
from emotone.engine._store._tables import inbox


class Inbox(Part):
    async def add(self, sender: Conversation, event: str, payload: str) -> bool:
        """Commit an event. Return False if it has been seen before."""
        key = {"platform": sender.platform, "event": event}
        row = {"at": self._clock(), "owner": self._cipher.owner(sender), "payload": self._cipher.seal(payload)}

        def write(connection: Connection) -> bool:
            if connection.scalar(select(inbox.c.id).filter_by(**key)) is not None:
                return False
            connection.execute(insert(inbox).values({**key, **row}))
            return True

        return await self._database.transact(write)

    async def pending(self, platform: str) -> list[tuple[str, str]]:
        """The id and payload of each unfinished event, in order of arrival."""
        query = select(inbox).filter_by(platform=platform).where(inbox.c.payload.is_not(None)).order_by(inbox.c.id)
        rows = await self._database.transact(lambda connection: connection.execute(query).all())
        return [(row.event, self._cipher.open_text(row.payload)) for row in rows]

    async def finish(self, platform: str, event: str) -> None:
        """Erase all but the event's id, by which a redelivery is known."""
        erase = update(inbox).filter_by(platform=platform, event=event).values(owner=None, payload=None)
        await self._database.transact(lambda connection: connection.execute(erase).close())
