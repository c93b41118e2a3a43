"""The connection to SQLite. Everything that is particular to SQLite is here."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from emotone.engine._errors import StoreError

Result = TypeVar("Result")

_BUSY_SECONDS = 5


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS},
            hide_parameters=True,
        )
        event.listen(self._engine.sync_engine, "connect", _configure)
        # Strictly first come, first served: an erasure lands after every write that was asked for before it.
        self._lock = asyncio.Lock()
        self._running: set[asyncio.Task[Any]] = set()

    async def transact(self, work: Callable[[Connection], Result]) -> Result:
        """Run `work` in one transaction, to its end even if the caller is cancelled."""

        def in_transaction(connection: Connection) -> Result:
            # The driver would begin only at the first write, and never for a change of schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return work(connection)

        return await self._shield(in_transaction)

    async def scrub(self) -> None:
        """Empty the write-ahead log, where erased rows would linger."""
        if await self._pragma("wal_checkpoint(TRUNCATE)"):
            raise StoreError(f"Erased rows are still in the log of {self._path}. Close the other program reading it.")

    async def check(self) -> None:
        if await self._pragma("quick_check") != "ok":
            raise StoreError(f"The database {self._path} is damaged. Restore it from a backup, or move it away.")

    async def close(self) -> None:
        if self._running:
            await asyncio.wait(self._running)
        await self._engine.dispose()

    async def _pragma(self, pragma: str) -> object:
        return await self._shield(lambda connection: connection.exec_driver_sql(f"PRAGMA {pragma}").scalar())

    async def _shield(self, work: Callable[[Connection], Result]) -> Result:
        task = asyncio.create_task(self._run(work))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)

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
