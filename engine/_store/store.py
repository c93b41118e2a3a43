"""Opens the store and names its parts."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from filelock import AsyncFileLock
from sqlalchemy import Connection, select

from emotone.engine._errors import StoreError, require_cluster_extra
from emotone.engine._pacing import Clock
from emotone.engine._records import Retention
from emotone.engine._store.cipher import Cipher, ensure_key
from emotone.engine._store.database import HOUSEKEEPING, Database
from emotone.engine._store.format import FORMAT, is_blank, prepare, stored_format
from emotone.engine._store.history import History
from emotone.engine._store.inbox import Inbox
from emotone.engine._store.named_values import NamedValues
from emotone.engine._store.part import DAMAGE_REMEDY, name_row
from emotone.engine._store.peers import Peers
from emotone.engine._store.personal import PersonalData
from emotone.engine._store.places import Places
from emotone.engine._store.postgres.copy import copy_into
from emotone.engine._store.sqlite import Sqlite
from emotone.engine._store.sqlite_peers import SqlitePeers
from emotone.engine._store.tables import SEALED

if TYPE_CHECKING:
    from emotone.engine._store.postgres.database import Postgres
    from emotone.engine._store.postgres.shared_inbox import SharedInbox

DATABASE_NAME = "emotone.db"


class Store:
    def __init__(self, database: Database, cipher: Cipher, clock: Clock, peers: Peers) -> None:
        self.history = History(database, cipher, clock)
        self.personal = PersonalData(database, cipher, clock)
        self.places = Places(database, cipher, clock)
        self.inbox = Inbox(database, cipher, clock)
        self.named_values = NamedValues(database, cipher, clock)
        self.peers = peers
        self.history_days = Retention().days
        """The retention on record, as it was last read."""
        self.drain = database.drain
        self.scrub = database.scrub
        self._database, self._cipher, self._clock = database, cipher, clock

    async def check(self) -> None:
        """Raise StoreError if the database is damaged, or any encrypted value in it."""
        await self._database.check()
        await _check_rows(self._database, self._cipher)

    def shared_inbox(self, platform: str, prefix: str) -> "SharedInbox":
        from emotone.engine._store.postgres.shared_inbox import SharedInbox  # Loads asyncpg.

        return SharedInbox(self._database, self._cipher, self._clock, self.peers, platform, prefix)

    async def copy_from(self, sqlite: Path) -> dict[str, int]:
        """Fill this empty PostgreSQL store from a SQLite one. Returns the number of rows in each table."""
        return await copy_into(self._database, sqlite)


def open_store(
    home: Path, key_file: Path, key: str | None = None, clock: Clock = time.time, url: str | None = None
) -> AbstractAsyncContextManager[Store]:
    """Open the database at `url` or in `home`, creating or upgrading it. A new one without a `key` gets a key file."""
    return _open_postgres(url, key_file, key, clock) if url else _open_sqlite(home, key_file, key, clock)


async def check_store(
    home: Path, key_file: Path, key: str | None = None, url: str | None = None
) -> Literal["blank", "older", "current"]:
    """Raise StoreError if the store could not be used, or is damaged. It neither creates nor upgrades anything."""
    path = home / DATABASE_NAME
    if not url and not (path.exists() and path.stat().st_size):
        return "blank"
    async with aclosing(_postgres(url) if url else Sqlite(path)) as database:
        await database.check()
        if await database.transact(is_blank):
            return "blank"
        cipher = Cipher(key or ensure_key(key_file, may_create=False))
        if await database.transact(lambda connection: stored_format(connection, cipher)) < FORMAT:
            return "older"
        await _check_rows(database, cipher)
        return "current"


@asynccontextmanager
async def _open_sqlite(home: Path, key_file: Path, key: str | None, clock: Clock) -> AsyncIterator[Store]:
    async with aclosing(Sqlite(home / DATABASE_NAME)) as database, AsyncExitStack() as stack:
        try:
            await asyncio.to_thread(home.mkdir, mode=0o700, parents=True, exist_ok=True)
            # Of two first runs at once, only one may switch the journal's mode.
            async with AsyncFileLock(home / f"{DATABASE_NAME}.lock"):
                await database.use_write_ahead_log()
                cipher = await _unlock(database, key_file, key)
                peers = await stack.enter_async_context(SqlitePeers(home, database, cipher))
        except OSError as error:
            raise StoreError(
                f"Cannot use {error.filename or home}: {error.strerror}. "
                "Fix its permissions, or set EMOTONE_HOME to a folder that you can write to."
            ) from error
        yield Store(database, cipher, clock, peers)


@asynccontextmanager
async def _open_postgres(url: str, key_file: Path, key: str | None, clock: Clock) -> AsyncIterator[Store]:
    async with aclosing(_postgres(url)) as database:
        from emotone.engine._store.postgres.peers import PostgresPeers

        cipher = await _unlock(database, key_file, key)
        async with PostgresPeers(database, cipher) as peers:
            yield Store(database, cipher, clock, peers)


def _postgres(url: str) -> "Postgres":
    require_cluster_extra("asyncpg", "store.url")
    from emotone.engine._store.postgres.database import Postgres

    return Postgres(url)


async def _unlock(database: Database, key_file: Path, key: str | None) -> Cipher:
    cipher = Cipher(key or ensure_key(key_file, may_create=await database.transact(is_blank)))
    await database.transact(lambda connection: prepare(connection, cipher), HOUSEKEEPING)
    return cipher


async def _check_rows(database: Database, cipher: Cipher) -> None:
    def find_damage(connection: Connection) -> list[str]:
        return [
            name_row(column.table, row)
            for column in SEALED
            for row in connection.execute(
                select(column, *column.table.primary_key).where(column.is_not(None)).execution_options(yield_per=1000)
            )
            if not cipher.fits(row[0])
        ]

    if damaged := await database.read(find_damage, HOUSEKEEPING):
        others = f" So are {len(damaged) - 1:,} more values." if damaged[1:] else ""
        raise StoreError(f"{damaged[0]} is damaged, and is skipped. {DAMAGE_REMEDY}{others}")
