"""The messages in flight. Each user is answered one turn at a time, which keeps order and shares the model fairly."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._emotions import Target
from emotone.engine._locks import Locks
from emotone.engine._policy import Limits
from emotone.engine._reply import Reply

_USERS_TO_FILL = 4
"""No user may hold more than this fraction of the queue."""


@dataclass(eq=False)
class Ticket:
    """One message on its way to a reply."""

    conversation: Conversation
    text: str | None = field(repr=False)
    """None asks for the last reply again."""
    target: Target | None
    deadline: float
    event: str | None = None
    quoted: str | None = field(default=None, repr=False)
    merge: bool = False
    on_accept: Callable[[], object] | None = None
    quotation: str = field(default="", repr=False)
    answered: bool = False
    """An earlier fragment's reply covered it."""
    keep: bool = True
    """False once the conversation was reset behind it."""
    dropped: bool = False


class Queue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._tasks: dict[Ticket, asyncio.Task[Reply]] = {}
        self._admitted: list[Ticket] = []
        self._turns = Locks()
        self._under_way: dict[Ticket, float] = {}

    def __len__(self) -> int:
        return len(self._admitted)

    async def run(self, ticket: Ticket, work: Coroutine[None, None, Reply]) -> Reply:
        """Do the work in a task of its own, so that `drop` can cancel it without cancelling the caller."""
        task = self._tasks[ticket] = asyncio.create_task(work)
        try:
            return await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if ticket.dropped and not (caller and caller.cancelling()):
                return notices.DROPPED
            raise
        finally:
            del self._tasks[ticket]

    def has_room(self, conversation: Conversation) -> bool:
        size = self._limits.queued_messages
        own = sum(person(ticket.conversation) == person(conversation) for ticket in self._admitted)
        return len(self) < size and own < max(1, size // _USERS_TO_FILL) and not self._is_backed_up()

    def _is_backed_up(self) -> bool:
        """Past this, a new message would take its share of the model and still miss its deadline."""
        now = asyncio.get_running_loop().time()
        return now - next(iter(self._under_way.values()), now) > self._limits.deadline_seconds / 2

    @asynccontextmanager
    async def turn(self, ticket: Ticket) -> AsyncIterator[None]:
        """Hold a place in the queue, and wait for the user's earlier messages."""
        self._admitted.append(ticket)
        try:
            if ticket.on_accept:
                ticket.on_accept()
            async with self._turns[person(ticket.conversation)]:
                self._under_way[ticket] = asyncio.get_running_loop().time()
                yield
        finally:
            self._under_way.pop(ticket, None)
            self._admitted.remove(ticket)

    def fragments_after(self, first: Ticket) -> list[Ticket]:
        """The messages that piled up behind this one and can share its reply."""
        fragments: list[Ticket] = []
        length = len(first.text or "")
        for ticket in self._admitted[self._admitted.index(first) + 1 :]:
            if ticket.conversation != first.conversation:
                continue
            length += len(ticket.text or "") + 1
            alike = first.merge and ticket.merge and (ticket.target, ticket.keep) == (first.target, first.keep)
            alike = alike and not ticket.quotation
            if not alike or ticket.quoted not in (None, first.quoted) or length > self._limits.message_characters:
                break
            fragments.append(ticket)
        return fragments

    def disown(self, conversation: Conversation) -> None:
        """Let the conversation's messages be answered, but not stored."""
        for ticket in self._tasks:
            if ticket.conversation == conversation:
                ticket.keep = False

    def cancel(self, conversation: Conversation) -> list[asyncio.Task[Reply]]:
        """Cancel the user's messages, in every place."""
        own = [ticket for ticket in self._tasks if person(ticket.conversation) == person(conversation)]
        for ticket in own:
            ticket.dropped = True
            self._tasks[ticket].cancel()
        return [self._tasks[ticket] for ticket in own]

    async def drop(self, conversation: Conversation) -> None:
        """Cancel the user's messages, and wait until they have stopped."""
        if cancelled := self.cancel(conversation):
            await asyncio.wait(cancelled)

    async def drain(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values())
