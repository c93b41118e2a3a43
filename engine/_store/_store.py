"""Opens the store and names its parts."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock

from emotone.engine._errors import StoreError
from emotone.engine._rate import Clock
from emotone.engine._store._cipher import Cipher, read_key, write_new_key
from emotone.engine._store._database import Database
from emotone.engine._store._format import is_blank, prepare
from emotone.engine._store._history import History
from emotone.engine._store._inbox import Inbox
from emotone.engine._store._notes import Notes
from emotone.engine._store._personal import PersonalData
from emotone.engine._store._places import Places

DATABASE_NAME = "emotone.db"


class Store:
    def __init__(self, database: Database, cipher: Cipher, clock: Clock) -> None:
        self.history = History(database, cipher, clock)
        self.personal = PersonalData(database, cipher, clock)
        self.places = Places(database, cipher, clock)
        self.inbox = Inbox(database, cipher, clock)
        self.notes = Notes(database, cipher, clock)
        self.scrub = database.scrub
        self.check = database.check


@asynccontextmanager
async def open_store(
    home: Path, key_file: Path, key: str | None = None, clock: Clock = time.time
) -> AsyncIterator[Store]:
    """Open the database in `home`, creating or upgrading it. A new one without a `key` gets a new key file."""
    database = Database(home / DATABASE_NAME)
    try:
        try:
            await asyncio.to_thread(home.mkdir, mode=0o700, parents=True, exist_ok=True)
            # Two first runs at once must end up with one key.
            async with AsyncFileLock(home / f"{DATABASE_NAME}.lock"):
                if key is None and await database.transact(is_blank):
                    write_new_key(key_file)
                cipher = Cipher(key or read_key(key_file))
                await database.transact(lambda connection: prepare(connection, cipher))
        except OSError as error:
            raise StoreError(
                f"Cannot use {error.filename or home}: {error.strerror}. "
                "Fix its permissions, or set EMOTONE_HOME to a folder that you can write to."
            ) from error
        yield Store(database, cipher, clock)
    finally:
        await database.close()
