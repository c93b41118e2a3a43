"""The admins' settings of servers, channels and threads."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, delete, func, insert, select, update

from emotone.engine._conversation import Conversation, whole_server
from emotone.engine._place import PlaceSettings, Usage, inherit, with_safe_emotions
from emotone.engine._store.part import Part
from emotone.engine._store.tables import conversations, exchanges, kept_notes, place_columns, places


class Places(Part):
    async def resolve(self, conversation: Conversation) -> PlaceSettings:
        """The settings in force: a thread inherits its channel's, and a channel its server's."""
        if conversation.private:
            return PlaceSettings()
        scopes = dict.fromkeys([whole_server(conversation), replace(conversation, thread=None), conversation])
        stored = await self._database.read(lambda connection: [self._read(connection, s) for s in scopes])
        return with_safe_emotions(inherit(stored))

    async def change(self, scope: Conversation, edit: Callable[[PlaceSettings], PlaceSettings]) -> None:
        """Edit the settings of exactly this place."""

        def write(connection: Connection) -> None:
            settings = edit(self._read(connection, scope))
            connection.execute(delete(places).filter_by(**place_columns(scope)))
            if settings != PlaceSettings():
                connection.execute(insert(places).values(settings=self._cipher.seal(settings), **place_columns(scope)))

        await self._database.transact(write, f"{scope.platform} server {scope.server}")

    async def usage(self, place: Conversation, days: int) -> Usage:
        here = func.count().filter(conversations.c.channel == (place.channel or ""))
        query = (
            select(func.count(), func.count(conversations.c.owner.distinct()), here)
            .select_from(conversations.join(exchanges))
            .where(conversations.c.platform == place.platform, conversations.c.server == place.server)
            .where(exchanges.c.at > self._clock() - timedelta(days).total_seconds())
        )
        return Usage(*await self._database.read(lambda connection: connection.execute(query).one()))

    async def move(self, platform: str, old: str, new: str) -> list[int]:
        """Move a server's data to a new id. Return the ids of the conversations there that merged into older ones."""
        source, destination = {"platform": platform, "server": old}, {"platform": platform, "server": new}

        def write(connection: Connection) -> list[int]:
            merged = []
            for row in connection.execute(select(places).filter_by(**source)).all():
                connection.execute(delete(places).filter_by(**destination, channel=row.channel, thread=row.thread))
            for row in connection.execute(select(conversations).filter_by(**source)).all():
                twin = {**destination, "owner": row.owner, "channel": row.channel, "thread": row.thread}
                if (twin_id := connection.scalar(select(conversations.c.id).filter_by(**twin))) is not None:
                    for table in (exchanges, kept_notes):
                        connection.execute(update(table).filter_by(conversation=twin_id).values(conversation=row.id))
                    connection.execute(delete(conversations).filter_by(id=twin_id))
                    merged.append(twin_id)
            for table in (places, conversations):
                connection.execute(update(table).filter_by(**source).values(server=new))
            return merged

        return [] if old == new else await self._database.transact(write, f"{platform} server {new}")

    def _read(self, connection: Connection, scope: Conversation) -> PlaceSettings:
        row = connection.execute(select(places).filter_by(**place_columns(scope))).first()
        return self._open(row, places.c.settings, PlaceSettings) or PlaceSettings()
