"""What the store needs of a database. sqlite.py and postgres/ hold everything that is particular to one."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from sqlalchemy import Connection, inspect
from sqlalchemy.ext.asyncio import AsyncEngine

Result = TypeVar("Result")

HOUSEKEEPING = "housekeeping"
"""The `subject` of a transaction on the whole store, which may take long."""


class Database(ABC):
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine
        self._running: set[asyncio.Task[Any]] = set()

    async def transact(self, work: Callable[[Connection], Result], subject: str | None = None) -> Result:
        """Run `work` in one transaction, to its end even if the caller is cancelled.

        Transactions on one `subject`, such as a user, never overlap, and run in the order in which this process asked
        for them: an erasure lands after every earlier write. After a lost connection `work` may run again, even if it
        was committed, so it must be safe to repeat.
        """
        return await asyncio.shield(self.start(self._transact(work, subject)))

    async def read(self, work: Callable[[Connection], Result], subject: str | None = None) -> Result:
        """Run `work`, which changes nothing, without waiting for anyone's writes."""
        return await self.transact(work, subject)

    def start(self, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        """A task that `aclose` waits for."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def drain(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def aclose(self) -> None:
        await self.drain()
        await self._engine.dispose()

    @abstractmethod
    async def scrub(self, *, patient: bool = True) -> None:
        """Remove what lingers of erased rows, as far as a client can. If `patient`, wait for other programs."""

    async def check(self) -> None:
        """Raise StoreError if the database is damaged or takes no writes, like a read-only file or a replica."""

        def write_and_undo(connection: Connection) -> None:
            blank = not inspect(connection).has_table("notes")
            with connection.begin_nested() as trial:
                connection.exec_driver_sql(
                    "CREATE TABLE notes (name TEXT)" if blank else "DELETE FROM notes WHERE 0 = 1"
                )
                trial.rollback()

        await self.transact(write_and_undo, HOUSEKEEPING)

    @abstractmethod
    async def _transact(self, work: Callable[[Connection], Result], subject: str | None) -> Result: ...
