"""Events that were acknowledged to a platform and must still be answered, even after a crash."""

from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, insert, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError
from emotone.engine._store.part import Part
from emotone.engine._store.tables import FINISHED, WAITING, inbox


class Inbox(Part):
    async def add(self, sender: Conversation, event: str, payload: str) -> bool:
        """Commit an event. Return False if it has been seen before."""
        return await self._about(sender, lambda connection: self._insert(connection, sender, event, payload))

    async def pending(self, platform: str) -> list[tuple[str, str]]:
        """The id and payload of each unfinished event, in order of arrival."""
        return await self._read(inbox.c.platform == platform)

    async def finish(self, platform: str, event: str) -> None:
        """Erase all but the event's id, by which a redelivery is known."""
        erase = update(inbox).where(WAITING).filter_by(platform=platform, event=event).values(FINISHED)
        if await self._database.transact(lambda connection: connection.execute(erase).rowcount):
            # Clear the event's text from the database's log too. If this fails, the next scrub does it.
            with suppress(StoreError):
                await self._database.scrub(patient=False)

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
        query = select(inbox).where(WAITING, which).order_by(inbox.c.id)
        rows = await self._database.transact(lambda connection: connection.execute(query).all())
        return [(row.event, payload) for row in rows if (payload := self._open_text(row, inbox.c.payload))]


def finish_up_to(connection: Connection, owner: str, platform: str, event: str | None) -> None:
    """Erase a user's events. If `event` is in the inbox, those that came after it stay, to be answered."""
    finish = update(inbox).filter_by(owner=owner).values(FINISHED)
    last = connection.scalar(select(inbox.c.id).filter_by(platform=platform, event=event))
    connection.execute(finish if last is None else finish.where(inbox.c.id <= last))
