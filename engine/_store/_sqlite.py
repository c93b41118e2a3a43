"""The connection to SQLite."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from emotone.engine._errors import StoreError
from emotone.engine._store._database import Database, Result

_BUSY_SECONDS = 5


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite+aiosqlite", database=str(path))
        super().__init__(create_async_engine(url, connect_args={"timeout": _BUSY_SECONDS}, hide_parameters=True))
        event.listen(self._engine.sync_engine, "connect", _configure)
        self._path = path
        self._lock = asyncio.Lock()

    async def scrub(self) -> None:
        """Empty the write-ahead log, where erased rows would linger."""
        if await self._pragma("wal_checkpoint(TRUNCATE)"):
            raise StoreError(f"Erased rows are still in the log of {self._path}. Close the other program reading it.")

    async def check(self) -> None:
        if await self._pragma("quick_check") != "ok":
            raise StoreError(f"The database {self._path} is damaged. Restore it from a backup, or move it away.")

    async def _transact(self, work: Callable[[Connection], Result], subject: str | None) -> Result:
        """SQLite has one writer, so all transactions take turns, whatever their subject."""

        def in_transaction(connection: Connection) -> Result:
            # The driver would begin only at the first write, and never for a change of schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return work(connection)

        return await self._run(in_transaction)

    async def _pragma(self, pragma: str) -> object:
        running = self._run(lambda connection: connection.exec_driver_sql(f"PRAGMA {pragma}").scalar())
        return await asyncio.shield(self.start(running))

    async def _run(self, work: Callable[[Connection], Result]) -> Result:
        try:
            async with self._lock, self._engine.begin() as connection:
                return await connection.run_sync(work)
        except DBAPIError as error:
            raise StoreError(
                f"The database {self._path} failed: {error.orig}. "
                "Check the disk's free space and the file's permissions, or restore the file from a backup."
            ) from None


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "secure_delete = ON", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
