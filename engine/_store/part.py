"""What the parts of the store have in common."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, Connection, Row, Table

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError, logger
from emotone.engine._pacing import Clock
from emotone.engine._store.cipher import Cipher, Record
from emotone.engine._store.database import Database, Result

DAMAGE_REMEDY = "Restore a backup, or delete that row."


class Part:
    def __init__(self, database: Database, cipher: Cipher, clock: Clock) -> None:
        self._database, self._cipher, self._clock = database, cipher, clock
        self._named: set[str] = set()
        """The damaged rows that the log has been told of."""

    async def _about(self, user: Conversation, work: Callable[[Connection], Result]) -> Result:
        """A transaction that takes turns with this user's others."""
        return await self._database.transact(work, self._cipher.owner(user))

    def _open_text(self, row: Row[Any] | None, column: Column[bytes]) -> str | None:
        """None if there is no value, or a damaged one. The row must hold its table's primary key."""
        if row is None or (sealed := getattr(row, column.name)) is None:
            return None
        try:
            return self._cipher.open_text(sealed)
        except StoreError:
            if (name := name_row(column.table, row)) not in self._named:
                self._named.add(name)
                logger.error("%s is damaged, and is skipped. %s", name, DAMAGE_REMEDY)
            return None

    def _open(self, row: Row[Any] | None, column: Column[bytes], record: type[Record]) -> Record | None:
        text = self._open_text(row, column)
        return None if text is None else record.model_validate_json(text)


def name_row(table: Table, row: Row[Any]) -> str:
    key = ", ".join(repr(getattr(row, column.name)) for column in table.primary_key)
    return f"Row {key} of {table.name}"
