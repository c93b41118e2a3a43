"""Small named values that must survive a restart, and belong to no user. personal.py keeps time zones here too."""

from collections.abc import Callable

from sqlalchemy import Connection, delete, insert, select

from emotone.engine._store.part import Part
from emotone.engine._store.tables import named_values


class NamedValues(Part):
    async def get(self, name: str) -> str | None:
        query = select(named_values).filter_by(name=name)
        row = await self._database.transact(lambda connection: connection.execute(query).first())
        return self._open_text(row, named_values.c.value)

    async def set(self, name: str, value: str) -> None:
        await self.change(name, lambda _: value)

    async def change(self, name: str, edit: Callable[[str | None], str]) -> None:
        """No other process's change comes between the reading and the writing."""

        def write(connection: Connection) -> None:
            row = connection.execute(select(named_values).filter_by(name=name)).first()
            value = edit(self._open_text(row, named_values.c.value))
            connection.execute(delete(named_values).filter_by(name=name))
            connection.execute(insert(named_values).values(name=name, value=self._cipher.seal(value)))

        await self._database.transact(write, f"note {name}")
