"""Processes that share a SQLite home leave each other bulletins in files beside the database.

Each holds the lock `peer-ID.lock` while it lives. It deletes a `peer-ID.*.news` once it has acted on it.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from emotone.engine._errors import StoreError
from emotone.engine._store.cipher import Cipher
from emotone.engine._store.peers import Bulletin, Peers
from emotone.engine._store.sqlite import Sqlite

_LOOK_SECONDS = 0.1
_ANSWER_SECONDS = 2
"""How long to wait for another process. A slower one is idle, like a terminal at its prompt, and catches up later."""


class SqlitePeers(Peers):
    """Enter it under the home's lock, or a process that is still arriving could be taken for dead."""

    def __init__(self, home: Path, database: Sqlite, cipher: Cipher) -> None:
        super().__init__(cipher)
        self._home, self._database = home, database
        self._name = f"peer-{secrets.token_hex(8)}"
        self._alive = self._lock_of(self._name)
        self._heard: set[Path] = set()

    async def __aenter__(self) -> Self:
        for name in self._others():
            if not self._is_alive(name):
                self._remove(name)
        self._alive.acquire()
        self._looking = asyncio.create_task(self._keep_looking())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._looking.cancel()
        await asyncio.wait([self._looking])
        await self._database.drain()
        self._alive.release()
        self._remove(self._name)

    async def tell(self, bulletin: Bulletin) -> None:
        try:
            living = [name for name in self._others() if self._is_alive(name)]
            awake = [name for name in living if not self._is_asleep(name)]
            letters = {name: self._leave(name, bulletin) for name in living}
        except OSError as error:
            raise StoreError(
                f"Cannot reach the other processes in {self._home}: {error.strerror}. Check its space and permissions."
            ) from None
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                while any(letters[name].exists() for name in awake):  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_SECONDS / 5)

    def catch_up(self) -> None:
        for letter in self._letters(self._name):
            if letter not in self._heard:
                self._heard.add(letter)
                with suppress(OSError):
                    self._announce(letter.read_bytes())
                self._database.start(self._acknowledge(letter))

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            self.catch_up()

    async def _acknowledge(self, letter: Path) -> None:
        await self._database.settled()  # A cancelled turn's last write may still be on its way.
        with suppress(OSError):
            letter.unlink()  # noqa: ASYNC240
            self._heard.remove(letter)

    def _leave(self, name: str, bulletin: Bulletin) -> Path:
        draft = self._home / f"{name}.{time.time_ns()}-{secrets.token_hex(4)}.draft"
        draft.write_bytes(self._cipher.seal(bulletin))
        return draft.replace(draft.with_suffix(".news"))

    def _letters(self, name: str) -> list[Path]:
        return sorted(self._home.glob(f"{name}.*.news"))

    def _others(self) -> list[str]:
        return [path.stem for path in self._home.glob("peer-*.lock") if path.stem != self._name]

    def _is_asleep(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return any(letter.stat().st_mtime < time.time() - _ANSWER_SECONDS for letter in self._letters(name)[:1])
        return False

    def _is_alive(self, name: str) -> bool:
        with suppress(Timeout), self._lock_of(name):
            return False
        return True

    def _lock_of(self, name: str) -> FileLock:
        return FileLock(self._home / f"{name}.lock", timeout=0, thread_local=False)

    def _remove(self, name: str) -> None:
        for path in self._home.glob(f"{name}.*"):
            with suppress(OSError):
                path.unlink()
