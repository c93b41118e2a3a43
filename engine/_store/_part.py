"""What the parts of the store have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from emotone.engine._conversation import Conversation
from emotone.engine._rate import Clock
from emotone.engine._store._cipher import Cipher
from emotone.engine._store._database import Database, Result


@dataclass(frozen=True)
class Part:
    _database: Database
    _cipher: Cipher
    _clock: Clock

    async def _about(self, user: Conversation, work: Callable[[Connection], Result]) -> Result:
        """A transaction that takes turns with this user's others."""
        return await self._database.transact(work, self._cipher.owner(user))
