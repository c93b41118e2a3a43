"""Erases on request and with age: from the store, the work in hand and the caches, here and in other processes."""

import asyncio
from collections.abc import Callable, Collection, Iterable

from emotone.engine._chat.dialogue import Dialogue
from emotone.engine._chat.queue import Queue
from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError, log_failure
from emotone.engine._protocol import Responder
from emotone.engine._store import Store
from emotone.engine._store.peers import Bulletin

_EXPIRY_INTERVAL_SECONDS = 3600
_WAIT_SECONDS = 30
"""How long to wait for another process to finish a user's turn. The store ends a frozen process's turn sooner."""
_IDS_PER_BULLETIN = 200


class Erasure:
    """Call `reset` and `forget` at the front of the user's line. Any message not yet queued is then a later one."""

    def __init__(
        self, responder: Responder, store: Store, dialogue: Dialogue, queue: Queue, history_days: int | None
    ) -> None:
        self.forgetters: list[Callable[[Conversation], None]] = []
        """Each drops what it holds of a user in memory."""
        self._responder = responder
        self._store = store
        self._dialogue = dialogue
        self._queue = queue
        self._days_to_record = history_days
        self._uncaching: set[asyncio.Task[None]] = set()

    async def reset(self, conversation: Conversation, event: str | None) -> None:
        self._queue.disown(conversation)
        self._dialogue.reset(conversation)
        await self._store.peers.tell(Bulletin(kind="reset", conversation=conversation))
        await self._clear_traces(await self._store.history.reset(conversation, event))

    async def forget(self, user: Conversation, event: str | None) -> None:
        if stopping := self._queue.cancel(user):
            await asyncio.wait(stopping)
        self._forget_here(user)
        await self._store.peers.tell(Bulletin(kind="forget", conversation=user))
        try:
            async with self._store.peers.turn(user, asyncio.get_running_loop().time() + _WAIT_SECONDS):
                erased = await self._store.personal.erase(user, event)
        except TimeoutError:
            raise StoreError("Another process is stuck answering that user. Restart it.") from None
        await self._clear_traces(erased)

    async def delete_note(self, user: Conversation, note_id: int) -> None:
        await self._clear_traces(await self._store.history.delete_note(user, note_id))

    async def expire(self) -> None:
        self._dialogue.expire()
        try:
            retention = await self._store.personal.retention(self._days_to_record)
            self._store.history_days, self._days_to_record = retention.days, None
            if expired := await self._store.personal.expire(retention):
                await self._clear_traces(expired)
        except Exception as error:
            log_failure("erase the expired history", error)

    async def expire_hourly(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)
            await self.expire()

    def hear(self, bulletin: Bulletin) -> None:
        """Do this process's part of another's erasure."""
        if bulletin.kind == "forget" and bulletin.conversation:
            self._queue.cancel(bulletin.conversation, expected_too=True)
            self._forget_here(bulletin.conversation)
        elif bulletin.kind == "reset" and bulletin.conversation:
            self._queue.disown(bulletin.conversation, expected_too=True)
            self._dialogue.reset(bulletin.conversation)
        elif bulletin.kind == "uncache":
            task = asyncio.create_task(self._uncache(bulletin.ids))
            self._uncaching.add(task)
            task.add_done_callback(self._uncaching.discard)

    async def uncache_everywhere(self, conversation_ids: Collection[int]) -> None:
        ids = tuple(conversation_ids)
        await self._uncache(ids)
        for start in range(0, len(ids), _IDS_PER_BULLETIN):
            await self._store.peers.tell(Bulletin(kind="uncache", ids=ids[start : start + _IDS_PER_BULLETIN]))

    async def drain(self) -> None:
        await asyncio.gather(*self._uncaching)

    def _forget_here(self, user: Conversation) -> None:
        for forgetter in self.forgetters:
            forgetter(user)

    async def _clear_traces(self, conversation_ids: Collection[int]) -> None:
        """Clear erased conversations from every process's cache, and from the database's log."""
        await self.uncache_everywhere(conversation_ids)
        await self._store.scrub()

    async def _uncache(self, conversation_ids: Iterable[int]) -> None:
        for conversation_id in conversation_ids:
            self._dialogue.recall.forget(conversation_id)
            await self._responder.forget(str(conversation_id))
