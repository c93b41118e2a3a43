"""The connection to PostgreSQL, which other processes share and which may restart."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from itertools import count
from typing import Any

import asyncpg
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine
from tenacity import AsyncRetrying, retry_if_exception, retry_if_exception_type, wait_fixed

from emotone.engine._errors import StoreError
from emotone.engine._pacing import Locks
from emotone.engine._store.database import HOUSEKEEPING, Database, Result

PATIENCE_SECONDS = 10.0
"""Work waits out an outage this long. Once one has lasted longer, work fails at once, and users get an apology."""
_PAUSE_SECONDS = 0.2
_CONNECT_SECONDS = 5
_TRANSACTION_SECONDS = 20
_CONNECTIONS = 8
_CLASHES = 3

_OUTAGE_STATES = ("08", "57P", "25P03", "53300")
"""A broken connection, a shutdown or a start, a session that stalled, too many connections."""
_CLASH_STATES = ("40001", "40P01", "23503", "23505")
"""Errors that mean two transactions collided, as when work on a whole server meets a user's."""
DRIVER_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_FAILURES = (DBAPIError, *DRIVER_ERRORS)
_LOCK = text("SELECT pg_advisory_xact_lock(:key)")


def lock_key(name: str, size: int = 8) -> int:
    """A number of this many bytes, less the sign, for an advisory lock."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size]) >> 1


class Postgres(Database):
    def __init__(self, url: str) -> None:
        # asyncpg reads the address itself, as psql would, with sslmode, a socket's folder or several hosts.
        self._url, self._connect_seconds = _take_client_options(f"postgresql://{url.partition('://')[2]}")
        self._name = re.sub("password=[^&]*", "", self._url).rpartition("@")[2].partition("?")[0]
        self._subjects = Locks()
        self._down_since = float("-inf")
        """When the outage began, or infinity if there is none.

        It starts far back, so that a wrong address fails at once.
        """
        pool = {"pool_size": _CONNECTIONS, "max_overflow": 0, "pool_timeout": None}
        super().__init__(
            create_async_engine("postgresql+asyncpg://", async_creator=self.connect, hide_parameters=True, **pool)
        )

    async def connect(self, **settings: str) -> "asyncpg.Connection[Any]":
        # A process that freezes must not keep its locks.
        settings |= {"application_name": "emotone", "idle_in_transaction_session_timeout": "60s"}
        try:
            return await asyncpg.connect(self._url, timeout=self._connect_seconds, server_settings=settings)
        except ValueError:  # Its message may quote a piece of the password.
            raise StoreError(
                "store.url is not an address that PostgreSQL's driver can use. Check its port and its options, "
                "and write any / ? # @ or % in the password as %2F %3F %23 %40 or %25."
            ) from None

    async def scrub(self, *, patient: bool = True) -> None:
        """Does nothing. Only the server's own vacuum and checkpoints remove erased rows."""

    async def persist(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Try again through an outage or a clash. Any other failure of the database is a StoreError at once."""
        clashes = count(1)

        def may_pass(error: BaseException) -> bool:
            cause = _root(error)
            state = getattr(cause, "sqlstate", None) or ""
            if isinstance(cause, asyncpg.PostgresError) and not state.startswith(_OUTAGE_STATES):
                return state in _CLASH_STATES and next(clashes) < _CLASHES
            self._down_since = min(self._down_since, time.monotonic())
            return time.monotonic() < self._down_since + PATIENCE_SECONDS

        again = retry_if_exception_type(_FAILURES) & retry_if_exception(may_pass)
        try:
            async for trying in AsyncRetrying(retry=again, wait=wait_fixed(_PAUSE_SECONDS), reraise=True):
                with trying:
                    result = await attempt()
        except _FAILURES as error:
            cause = _root(error)
            reason = str(cause).partition("\n")[0] or type(cause).__name__  # The other lines may quote a row.
            raise StoreError(
                f"The database at {self._name} failed: {reason}. Check the server, and store.url."
            ) from None
        self._down_since = float("inf")
        return result

    async def settled(self, subject: str) -> None:
        """Wait for the transactions on this subject that have been asked for so far."""
        async with self._subjects[subject]:
            pass

    async def _transact(self, work: Callable[[Connection], Result], subject: str | None) -> Result:
        def in_transaction(connection: Connection) -> Result:
            if subject:
                connection.execute(_LOCK, {"key": lock_key(subject)})
            return work(connection)

        async def attempt() -> Result:
            seconds = None if subject == HOUSEKEEPING else _TRANSACTION_SECONDS
            async with asyncio.timeout(seconds), self._engine.begin() as connection:
                return await connection.run_sync(in_transaction)

        async with self._subjects[subject] if subject else nullcontext():
            return await self.persist(attempt)


def _take_client_options(url: str) -> tuple[str, int]:
    """The address without the options that asyncpg would pass on for the server to refuse, and its connect_timeout."""
    address, _, query = url.partition("?")
    options = {name: option for option in query.split("&") if (name := option.partition("=")[0])}
    seconds = options.pop("connect_timeout", "=0").partition("=")[2]
    if not seconds.isdecimal():
        raise StoreError("The connect_timeout in store.url is a whole number of seconds, such as 10.")
    # The pings between processes find a dead connection, so TCP's keepalives are not needed.
    kept = "&".join(option for name, option in options.items() if not name.startswith("keepalives"))
    return f"{address}?{kept}" if kept else address, int(seconds) or _CONNECT_SECONDS


def _root(error: BaseException) -> BaseException:
    """SQLAlchemy wraps the driver's error twice."""
    if isinstance(error, DBAPIError) and error.orig:
        return error.orig.__cause__ or error.orig
    return error
