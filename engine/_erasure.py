"""Erases on request and with age: from the store, the work in hand and the caches, here and in other processes."""

import asyncio
from collections.abc import Collection, Iterable

from emotone.engine._care import Care
from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError
from emotone.engine._failures import log_failure
from emotone.engine._protocol import Responder
from emotone.engine._queue import Queue
from emotone.engine._store import Store
from emotone.engine._store._peers import News

_EXPIRY_INTERVAL_SECONDS = 3600
_WAIT_SECONDS = 30
"""For another process to let go of a user. The store ends a frozen one's turn sooner."""
_IDS_PER_NEWS = 200


class Erasure:
    def __init__(self, responder: Responder, store: Store, care: Care, queue: Queue, history_days: int) -> None:
        self._responder = responder
        self._store = store
        self._care = care
        self._queue = queue
        self._history_days = history_days
        self._uncaching: set[asyncio.Task[None]] = set()

    async def reset(self, conversation: Conversation) -> None:
        self._queue.disown(conversation)
        await self._store.peers.tell(News(kind="reset", conversation=conversation))
        await self._uncache_everywhere(await self._store.history.reset(conversation))

    async def forget(self, conversation: Conversation, event: str | None) -> None:
        """This process's own messages of that user must have stopped."""
        self._care.forget(conversation)
        await self._store.peers.tell(News(kind="forget", conversation=conversation))
        try:
            async with self._store.peers.turn(conversation, asyncio.get_running_loop().time() + _WAIT_SECONDS):
                erased = await self._store.personal.erase(conversation, event)
        except TimeoutError:
            raise StoreError("Another process is stuck answering that user. Restart it.") from None
        await self._uncache_everywhere(erased)
        await self._store.scrub()

    async def expire(self) -> None:
        try:
            if expired := await self._store.personal.expire(self._history_days):
                await self._uncache_everywhere(expired)
                await self._store.scrub()
        except Exception as error:
            log_failure("erase the expired history", error)

    async def expire_hourly(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)
            await self.expire()

    def hear(self, news: News) -> None:
        """Do this process's part of another's erasure."""
        if news.kind == "forget" and news.conversation:
            self._queue.cancel(news.conversation)
            self._care.forget(news.conversation)
        elif news.kind == "reset" and news.conversation:
            self._queue.disown(news.conversation)
        elif news.kind == "uncache":
            task = asyncio.create_task(self._uncache(news.ids))
            self._uncaching.add(task)
            task.add_done_callback(self._uncaching.discard)

    async def drain(self) -> None:
        await asyncio.gather(*self._uncaching)

    async def _uncache_everywhere(self, conversation_ids: Collection[int]) -> None:
        ids = tuple(conversation_ids)
        await self._uncache(ids)
        for start in range(0, len(ids), _IDS_PER_NEWS):
            await self._store.peers.tell(News(kind="uncache", ids=ids[start : start + _IDS_PER_NEWS]))

    async def _uncache(self, conversation_ids: Iterable[int]) -> None:
        for conversation_id in conversation_ids:
            await self._responder.forget(str(conversation_id))
