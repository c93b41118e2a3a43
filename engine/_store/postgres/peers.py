"""Processes coordinate through one PostgreSQL session each. A dead process's session ends, which frees its locks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

import asyncpg

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError, logger
from emotone.engine._store.cipher import Cipher
from emotone.engine._store.peers import Bulletin, Peers
from emotone.engine._store.postgres.database import DRIVER_ERRORS, Postgres, lock_key

_CHANNEL = "emotone"
_PING_SECONDS = 1
_ANSWER_SECONDS = 5
_SILENCE = "20s"
"""The server ends the session of a process that has frozen, or whose machine has vanished, after this long."""
_RETRY_SECONDS = 0.05

_TAKE = "SELECT pg_try_advisory_lock($1)"
_JOIN = "SELECT pg_advisory_lock_shared($1, $2)"
_MEMBERS = """
SELECT array_agg(objid::bigint) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND classid = $1
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class PostgresPeers(Peers):
    def __init__(self, database: Postgres, cipher: Cipher) -> None:
        super().__init__(cipher)
        self._database = database
        self._session: asyncpg.Connection[Any] | None = None
        self._pid = 0
        self._lock = asyncio.Lock()
        self._turns: list[int] = []
        self._memberships: set[tuple[int, int]] = set()
        self.sessions = 0
        """How many sessions it has opened. After a reconnection, other processes may wrongly look dead for a while."""

    async def __aenter__(self) -> Self:
        await self._ask("SELECT 1")
        self._pinging = asyncio.create_task(self._keep_alive())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pinging.cancel()
        await asyncio.wait([self._pinging])
        await self._database.drain()
        if self._session:
            self._session.terminate()

    @property
    def connected(self) -> bool:
        return self._session is not None and not self._session.is_closed()

    async def tell(self, bulletin: Bulletin) -> None:
        await self._ask("SELECT pg_notify($1, $2)", _CHANNEL, self._cipher.seal(bulletin).decode())

    @asynccontextmanager
    async def turn(self, conversation: Conversation, deadline: float) -> AsyncIterator[None]:
        owner = self._cipher.owner(conversation)
        key = lock_key(f"turn of {owner}")
        taking = self._database.start(self._take(key))
        try:
            async with asyncio.timeout_at(deadline):
                # Poll for the lock. A blocking query would hold up the session, which all users share.
                while not await asyncio.shield(taking):
                    await asyncio.sleep(_RETRY_SECONDS)
                    taking = self._database.start(self._take(key))
            yield
        finally:
            self._database.start(self._release(key, owner, taking))

    async def join(self, group: str, member: int) -> None:
        await self._ask(_JOIN, lock_key(group, 4), member)
        self._memberships.add((lock_key(group, 4), member))

    async def leave(self, group: str, member: int) -> None:
        self._memberships.discard((lock_key(group, 4), member))
        await self._unlock("SELECT pg_advisory_unlock_shared($1, $2)", lock_key(group, 4), member)

    async def members(self, group: str) -> set[int]:
        return set(await self._ask(_MEMBERS, lock_key(group, 4)) or ())

    async def _take(self, key: int) -> bool:
        if taken := await self._database.persist(partial(self._attempt, _TAKE, key)):
            self._turns.append(key)
        return bool(taken)

    async def _release(self, key: int, owner: str, taking: asyncio.Task[bool]) -> None:
        with suppress(StoreError):
            if await taking:
                await self._database.settled(owner)  # A cancelled turn's last write may still be on its way.
                self._turns.remove(key)
                await self._unlock("SELECT pg_advisory_unlock($1)", key)

    async def _unlock(self, query: str, *key: int) -> None:
        """One attempt is enough, as a failure ends the session and all its locks."""
        if self.connected:
            with suppress(*DRIVER_ERRORS):
                await self._attempt(query, *key)

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_PING_SECONDS)
            with suppress(StoreError):
                await self._ask("SELECT 1")

    async def _ask(self, query: str, *arguments: object) -> Any:
        """Run a query, shielded from cancellation, which would end the session."""
        asking = self._database.start(self._database.persist(partial(self._attempt, query, *arguments)))
        return await asyncio.shield(asking)

    async def _attempt(self, query: str, *arguments: object) -> Any:
        async with self._lock:
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    session = self._session if self._session and self.connected else await self._begin_session()
                    return await session.fetchval(query, *arguments)
            except BaseException:
                if self._session:
                    self._session.terminate()
                raise

    async def _begin_session(self) -> "asyncpg.Connection[Any]":
        session = self._session = await self._database.connect(idle_session_timeout=_SILENCE)
        self._pid = session.get_server_pid()
        await session.add_listener(_CHANNEL, self._hear)
        for membership in list(self._memberships):
            await session.execute(_JOIN, *membership)
        for key in list(self._turns):
            await session.execute(_TAKE, key)
        if self.sessions:
            logger.debug("Connected to the database again.")
        self.sessions += 1
        return session

    def _hear(self, session: object, sender: int, channel: str, payload: object) -> None:
        if sender != self._pid:
            self._announce(str(payload).encode())
