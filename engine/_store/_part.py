"""What the parts of the store have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, Connection, Row, Table

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError
from emotone.engine._failures import logger
from emotone.engine._rate import Clock
from emotone.engine._store._cipher import Cipher, Record
from emotone.engine._store._database import Database, Result

DAMAGE_REMEDY = "Restore a backup, or delete that row."


@dataclass(frozen=True)
class Part:
    _database: Database
    _cipher: Cipher
    _clock: Clock
    _named: set[str] = field(default_factory=set)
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
