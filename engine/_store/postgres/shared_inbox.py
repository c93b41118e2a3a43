"""One gateway's share of an inbox that several fill.

Whichever gateway an event reaches, all of a user's events are answered by one. So their order, their limits and their
commands work as in a single process.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from functools import partial

from sqlalchemy import Connection, select, update

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError, logger
from emotone.engine._pacing import Clock
from emotone.engine._store.cipher import Cipher
from emotone.engine._store.database import Database
from emotone.engine._store.inbox import Inbox
from emotone.engine._store.peers import Bulletin, Peers
from emotone.engine._store.postgres.database import lock_key
from emotone.engine._store.postgres.peers import PostgresPeers
from emotone.engine._store.tables import WAITING, inbox

GRACE_SECONDS = 5.0
"""A gateway that has only lost its connection has this long to come back before others take its events."""


class SharedInbox(Inbox):
    def __init__(
        self, database: Database, cipher: Cipher, clock: Clock, peers: Peers, platform: str, prefix: str
    ) -> None:
        """The gateways that share events are those of one bot, whose events' ids start with `prefix`."""
        super().__init__(database, cipher, clock)
        assert isinstance(peers, PostgresPeers)
        self._peers = peers
        self._ours = (inbox.c.platform == platform) & inbox.c.event.startswith(prefix)
        self._alive, self._taking_users = (f"{platform} {prefix} {state}" for state in ("alive", "open"))
        self._absent_since: dict[int | None, float] = {}
        self._session = peers.sessions
        self.id = secrets.randbits(31)
        self.gateways = {self.id}
        """The gateways that take new users."""

    async def join(self) -> None:
        await self._peers.join(self._alive, self.id)
        await self._peers.join(self._taking_users, self.id)
        await self._nudge()

    async def close_to_new_users(self) -> None:
        await self._peers.leave(self._taking_users, self.id)
        await self._nudge()

    async def leave(self) -> None:
        """Leave, even if the caller is cancelled. Otherwise this gateway's events would wait until its process ends."""
        start = self._database.start
        await asyncio.wait([start(self._peers.leave(group, self.id)) for group in (self._taking_users, self._alive)])

    def listening(self, on_events: Callable[[], None], on_gateways: Callable[[], None]) -> AbstractContextManager[None]:
        """During the block, call back when events are dealt to this gateway, and when any gateway comes or goes."""

        def hear(bulletin: Bulletin) -> None:
            if bulletin.kind == "inbox" and not bulletin.ids:
                on_gateways()
            elif bulletin.kind == "inbox" and self.id in bulletin.ids:
                on_events()

        return self._peers.listening(hear)

    async def add(self, sender: Conversation, event: str, payload: str) -> bool:
        """Commit an event, unless it has been seen before. Return whether it is this gateway's to answer."""
        owner = self._cipher.owner(sender)

        def write(connection: Connection) -> int | None:
            earlier = connection.execute(select(inbox.c.gateway).where(self._ours, inbox.c.owner == owner)).first()
            gateway: int | None = earlier.gateway if earlier else self._gateway_for(owner)
            self._insert(connection, sender, event, payload, gateway)
            return gateway

        gateway = await self._about(sender, write)
        if gateway not in (None, self.id):
            await self._nudge(gateway)
        return gateway == self.id

    async def own(self, but: Collection[str]) -> list[tuple[str, str]]:
        """The id and payload of this gateway's unfinished events, in order of arrival."""
        return await self._read((inbox.c.gateway == self.id) & inbox.c.event.not_in(list(but)))

    async def sweep(self) -> None:
        """Find the live gateways, and deal the events of dead ones to them."""
        waiting = select(inbox.c.owner, inbox.c.gateway).where(WAITING, self._ours).distinct()
        users = await self._database.transact(lambda connection: connection.execute(waiting).all())
        alive = await self._peers.members(self._alive)
        self.gateways = await self._peers.members(self._taking_users) or {self.id}
        if self._session != self._peers.sessions:  # If the server has restarted, the others need time to return too.
            self._session, self._absent_since = self._peers.sessions, {}
        now = time.monotonic()
        absent = {user.gateway for user in users} - alive - {self.id}
        self._absent_since = {gateway: self._absent_since.get(gateway, now) for gateway in absent}
        # An event from a SQLite store has no gateway to wait for.
        dead = {
            gateway for gateway, since in self._absent_since.items() if gateway is None or now - since >= GRACE_SECONDS
        }
        if orphans := [user for user in users if user.gateway in dead]:
            logger.warning("A gateway is gone. Handing on the messages of %d of its users.", len(orphans))
            transact = self._database.transact
            await asyncio.gather(*(transact(partial(self._hand_on, *user), user.owner) for user in orphans))
            await self._nudge(*self.gateways)

    def _hand_on(self, owner: str, dead: int | None, connection: Connection) -> None:
        theirs = update(inbox).where(self._ours).filter_by(owner=owner, gateway=dead)
        connection.execute(theirs.values(gateway=self._gateway_for(owner)))

    def _gateway_for(self, owner: str) -> int:
        """Rendezvous hashing: all gateways agree, and few users move when one comes or goes."""
        return max(self.gateways, key=lambda gateway: lock_key(f"{owner} {gateway}"))

    async def _nudge(self, *gateways: int) -> None:
        with suppress(StoreError):  # Gateways also poll the inbox.
            await self._peers.tell(Bulletin(kind="inbox", ids=gateways))
