"""A platform can deliver an event twice, and a crash can replay one. This is how each still takes effect once.

A repeat within this process is caught by `is_redelivery`. A platform that wants its events acknowledged, as Telegram
does, also has them kept in the store's inbox, which catches repeats across restarts and processes. A message that is
replayed after its turn was stored gets the same reply again, which `stored_exchange` finds.
"""

from typing import TYPE_CHECKING

from cachetools import TTLCache

from emotone.engine._conversation import Conversation
from emotone.engine._pacing import MAX_TRACKED, Clock
from emotone.engine._records import Exchange, Snapshot
from emotone.engine._store import Store

if TYPE_CHECKING:
    from emotone.engine._store.postgres.shared_inbox import SharedInbox

_REDELIVERY_SECONDS = 3600


class Events:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._seen = TTLCache[int, bool](MAX_TRACKED, _REDELIVERY_SECONDS, clock)

    def is_redelivery(self, source: Conversation | str, event: str | None) -> bool:
        """Whether this conversation, or this platform, has brought the event before. Asking records it."""
        if event is None:
            return False
        key = hash((source, event))
        seen = key in self._seen
        self._seen[key] = True
        return seen

    async def accept(self, sender: Conversation, event: str, payload: str) -> bool:
        """Keep an event until it is finished, so that a crash cannot lose it. False if it has been kept before."""
        return await self._store.inbox.add(sender, event, payload)

    async def pending(self, platform: str) -> list[tuple[str, str]]:
        """The id and payload of each unfinished event, in order of arrival."""
        return await self._store.inbox.pending(platform)

    async def finish(self, platform: str, event: str) -> None:
        """Report that an event has had its effect, so that it is not replayed after a crash."""
        await self._store.inbox.finish(platform, event)

    def share(self, platform: str, prefix: str) -> "SharedInbox":
        """This process's share of the events whose ids start with `prefix`. Only a PostgreSQL store has shares."""
        return self._store.shared_inbox(platform, prefix)


def stored_exchange(event: str | None, snapshot: Snapshot) -> Exchange | None:
    """The exchange that has answered this event already, if any."""
    return next((exchange for exchange in snapshot.exchanges if event in exchange.words.events), None)
