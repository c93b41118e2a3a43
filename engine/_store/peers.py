"""The other processes that share the store."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ValidationError, field_validator

from emotone.engine._conversation import Conversation
from emotone.engine._errors import StoreError
from emotone.engine._store.cipher import Cipher


class Bulletin(BaseModel, frozen=True, hide_input_in_errors=True):
    """Something that makes another process's memory, or its work in hand, out of date."""

    kind: Literal["forget", "reset", "uncache", "crisis", "inbox"]
    conversation: Conversation | None = None
    ids: tuple[int, ...] = ()
    """For `uncache`, conversations. For `inbox`, the gateways that have new events, or none if one came or left."""

    @field_validator("conversation")
    @classmethod
    def _only_its_ids(cls, conversation: Conversation | None) -> Conversation | None:
        """A name may not be written down, and a member's roles could fill the 8,000 bytes of a notification."""
        return conversation and replace(conversation, roles=frozenset(), name="")


class Peers(ABC):
    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher
        self._listeners: list[Callable[[Bulletin], None]] = []

    @property
    def connected(self) -> bool:
        return True

    @contextmanager
    def listening(self, listener: Callable[[Bulletin], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @abstractmethod
    async def tell(self, bulletin: Bulletin) -> None:
        """Every other process that is connected hears this before it begins another turn."""

    def catch_up(self) -> None:  # noqa: B027
        """Hear the bulletins that are waiting, where they do not come by themselves."""

    @asynccontextmanager
    async def turn(self, conversation: Conversation, deadline: float) -> AsyncIterator[None]:
        """Where it can, keep other processes from this user. Raises TimeoutError at the loop time `deadline`."""
        self.catch_up()
        yield

    def _announce(self, sealed: bytes) -> None:
        try:
            bulletin = self._cipher.open(sealed, Bulletin)
        except (StoreError, ValidationError):  # Under another key, or from a newer Emotone.
            return
        for listener in self._listeners:
            listener(bulletin)
