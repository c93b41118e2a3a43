"""Opens a test's store, and looks at it from outside. It is PostgreSQL's if the environment names one."""

import asyncio
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

from emotone.engine._store import DATABASE_NAME, open_store
from emotone.engine._store.tables import metadata


def open_test_store(home, clock=time.time):
    return open_store(home, home / "emotone.key", clock=clock, url=os.environ.get("EMOTONE_STORE__URL"))


def query(home, *statements):
    """The last statement's rows."""
    if url := os.environ.get("EMOTONE_STORE__URL"):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, _ask_postgres(url, statements)).result()[-1]
    with closing(sqlite3.connect(home / DATABASE_NAME)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


@asynccontextmanager
async def locked(home):
    """As by another program that writes to SQLite."""
    with closing(sqlite3.connect(home / DATABASE_NAME, check_same_thread=False)) as connection:
        await asyncio.to_thread(connection.execute, "BEGIN EXCLUSIVE")
        yield


def on_disk(home):
    """Every byte of SQLite's files. Of PostgreSQL, every value that is left: its files keep more, until a vacuum."""
    if url := os.environ.get("EMOTONE_STORE__URL"):
        with ThreadPoolExecutor(1) as thread:
            reading = _ask_postgres(url, [f"SELECT * FROM {table}" for table in metadata.tables])
            return repr(thread.submit(asyncio.run, reading).result()).encode()
    return b"".join(path.read_bytes() for path in home.glob(f"{DATABASE_NAME}*"))


async def _ask_postgres(url, statements):
    import asyncpg

    connection = await asyncpg.connect(url)
    try:
        return [[tuple(row) for row in await connection.fetch(statement)] for statement in statements]
    finally:
        await connection.close()
