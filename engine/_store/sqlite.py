"""The connection to SQLite."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from emotone.engine._errors import StoreError
from emotone.engine._store.database import Database, Result

_BUSY_SECONDS = 5
"""How long work waits for another program's lock. Once that has failed, later work gives up almost at once."""
_BRIEF_SECONDS = 0.05


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer, self._reader = _Session(path), _Session(path)
        super().__init__(self._writer.engine)

    async def read(self, work: Callable[[Connection], Result], subject: str | None = None) -> Result:
        return await asyncio.shield(self.start(self._reader.run(work)))

    async def use_write_ahead_log(self) -> None:
        """Switch to the write-ahead log. The setting is stored in the file."""
        await self._pragma("journal_mode = WAL")

    async def scrub(self, *, patient: bool = True) -> None:
        """Empty the write-ahead log, where erased rows would linger."""
        if await self._pragma("wal_checkpoint(TRUNCATE)", patient=patient):
            raise StoreError(f"Erased rows are still in the log of {self._path}. Close the other program reading it.")

    async def check(self) -> None:
        if await self._pragma("quick_check") != "ok":
            raise StoreError(f"The database {self._path} is damaged. Restore it from a backup, or move it away.")
        await super().check()

    async def settled(self) -> None:
        """Wait for the transactions that have been asked for so far."""
        async with self._writer.lock:
            pass

    async def aclose(self) -> None:
        await super().aclose()
        await self._reader.engine.dispose()

    async def _transact(self, work: Callable[[Connection], Result], subject: str | None) -> Result:
        """SQLite has one writer, so all transactions take turns, whatever their subject."""

        def in_transaction(connection: Connection) -> Result:
            # The driver would begin only at the first write, and never for a change of schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return work(connection)

        return await self._writer.run(in_transaction)

    async def _pragma(self, pragma: str, *, patient: bool = True) -> object:
        def ask(connection: Connection) -> object:
            return connection.exec_driver_sql(f"PRAGMA {pragma}").scalar()

        return await asyncio.shield(self.start(self._writer.run(ask, patient=patient)))


class _Session:
    """One connection, on which work takes turns."""

    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite+aiosqlite", database=str(path))
        self.engine = create_async_engine(url, connect_args={"timeout": _BUSY_SECONDS}, hide_parameters=True)
        event.listen(self.engine.sync_engine, "connect", _configure)
        self.lock = asyncio.Lock()
        self._path = path
        self._locked_out = False

    async def run(self, work: Callable[[Connection], Result], *, patient: bool = True) -> Result:
        async with self.lock:
            seconds = _BUSY_SECONDS if patient and not self._locked_out else _BRIEF_SECONDS
            try:
                async with self.engine.begin() as connection:
                    if connection.info.get("patience") != seconds:
                        await connection.exec_driver_sql(f"PRAGMA busy_timeout = {int(1000 * seconds)}")
                        connection.info["patience"] = seconds
                    result = await connection.run_sync(work)
            except DBAPIError as error:
                self._locked_out = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                remedy = (
                    "Close the other program that is writing to it."
                    if self._locked_out
                    else "Check the disk's free space and the file's permissions, or restore the file from a backup."
                )
                raise StoreError(f"The database {self._path} failed: {error.orig}. {remedy}") from None
            self._locked_out &= not patient  # Impatient work can end without the lock, so it proves nothing.
            return result


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in ("secure_delete = ON", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
