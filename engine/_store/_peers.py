"""The other processes that share the store."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from typing import Literal

from pydantic import BaseModel

from emotone.engine._conversation import Conversation


class News(BaseModel, frozen=True, hide_input_in_errors=True):
    """Something that makes another process's memory, or its work in hand, out of date."""

    kind: Literal["forget", "reset", "uncache", "public crisis", "inbox"]
    conversation: Conversation | None = None
    ids: tuple[int, ...] = ()
    """For `uncache`, conversations. For `inbox`, the gateways that have new events, or none if one came or left."""


class Peers:
    """None that could be told or waited for, as with SQLite."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[News], None]] = []

    @property
    def connected(self) -> bool:
        return True

    @contextmanager
    def listening(self, listener: Callable[[News], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def tell(self, news: News) -> None:
        """Every other process that is connected hears this before it begins another turn."""

    def turn(self, conversation: Conversation, deadline: float) -> AbstractAsyncContextManager[None]:
        """Keep other processes from answering or erasing this user. Raises TimeoutError at the loop time `deadline`."""
        return nullcontext()
