"""The messages in flight. Each user is answered one turn at a time, which keeps order and shares the model fairly."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakSet

from emotone.engine._chat import notices
from emotone.engine._chat.policy import Limits
from emotone.engine._conversation import Conversation, MemberCheck, Reply, person
from emotone.engine._emotions import Target
from emotone.engine._pacing import Locks
from emotone.engine._place import PlaceSettings
from emotone.engine._protocol import Alarm

_USERS_TO_FILL = 4
"""One user may hold at most a quarter of the queue."""


@dataclass(eq=False)
class Ticket:
    """One message on its way to a reply."""

    conversation: Conversation
    text: str | None = field(repr=False)
    """None asks for the last reply again."""
    target: Target | None
    deadline: float
    event: str | None = None
    """The platform's id of the message, by which a redelivery is known."""
    quoted_reply: str | None = field(default=None, repr=False)
    """A reply of the bot's that the message answers."""
    quotation: str = field(default="", repr=False)
    replying_to: str = field(default="", repr=False)
    """The display name of whoever else wrote the message that it answers."""
    retry_key: str | None = None
    """A retry is for the message with this key, and no other."""
    merge: bool = False
    """Messages that pile up behind a reply may share the next one."""
    addressed: bool = True
    """False if the bot only overheard it."""
    late: bool = False
    """It came while the bot was shutting down."""
    is_member: MemberCheck | None = None
    on_accept: Callable[[], object] | None = None
    """Called once the message is queued: the time to show "typing"."""
    alarm: Alarm | None = field(default=None, repr=False)
    """What the screen found. It stands, unless the model gets to judge the message in context."""
    answered: bool = False
    """An earlier fragment's reply covered it."""
    keep: bool = True
    """Whether to store it. False if the user's history is off, or they reset the conversation after sending it."""
    dropped: bool = False
    stateless: bool = False
    """It brings its own history, so it need not wait for its user's earlier messages."""

    def inherit_target(self, target: Target | None, place: PlaceSettings) -> None:
        """A retry that names no emotion keeps the one that its message came with."""
        if target and place.allows(target):
            self.target = self.target or target


class Queue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._expected = WeakSet[Ticket]()
        self._admitted: dict[Ticket, asyncio.Task[Reply]] = {}
        self._turns = Locks()
        self._under_way: dict[Ticket, float] = {}

    def __len__(self) -> int:
        return len(self._admitted)

    def expect(self, ticket: Ticket) -> None:
        """Note a message that has arrived, so that another process's erasure can reach it before it is admitted."""
        self._expected.add(ticket)

    async def run(self, ticket: Ticket, work: Callable[[], Awaitable[Reply]]) -> Reply:
        """Admit a message, and do its work after the user's earlier messages."""
        if ticket.dropped:
            return notices.DROPPED
        # In a task of its own, so that `cancel` can stop it without cancelling the caller.
        task = self._admitted[ticket] = asyncio.create_task(self._in_turn(ticket, work))
        try:
            reply = await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if not ticket.dropped or (caller and caller.cancelling()):
                raise
        finally:
            del self._admitted[ticket]
        return notices.DROPPED if ticket.dropped else reply

    def has_room(self, conversation: Conversation) -> bool:
        size = self._limits.queued_messages
        own = sum(person(ticket.conversation) == person(conversation) for ticket in self._admitted)
        return len(self) < size and own < max(1, size // _USERS_TO_FILL) and not self._is_backed_up()

    def _is_backed_up(self) -> bool:
        """Whether the oldest running turn has used half its deadline. A new message would then miss its own."""
        now = asyncio.get_running_loop().time()
        return now - next(iter(self._under_way.values()), now) > self._limits.deadline_seconds / 2

    async def _in_turn(self, ticket: Ticket, work: Callable[[], Awaitable[Reply]]) -> Reply:
        if ticket.on_accept:
            ticket.on_accept()
        async with self._turns[ticket if ticket.stateless else person(ticket.conversation)]:
            self._under_way[ticket] = asyncio.get_running_loop().time()
            try:
                return await work()
            finally:
                del self._under_way[ticket]

    def fragments_after(self, first: Ticket) -> list[Ticket]:
        """The messages that piled up behind this one and can share its reply."""
        fragments: list[Ticket] = []
        length = len(first.text or "")
        admitted = list(self._admitted)
        for ticket in admitted[admitted.index(first) + 1 :]:
            if ticket.conversation != first.conversation:
                continue
            length += len(ticket.text or "") + 1
            alike = first.merge and ticket.merge and (ticket.target, ticket.keep) == (first.target, first.keep)
            alike = alike and not (ticket.quotation or ticket.alarm or first.alarm)
            if (
                not alike
                or ticket.quoted_reply not in (None, first.quoted_reply)
                or length > self._limits.message_characters
            ):
                break
            fragments.append(ticket)
        return fragments

    def disown(self, conversation: Conversation, *, expected_too: bool = False) -> None:
        """Let the conversation's messages be answered, but not stored."""
        for ticket in self._expected if expected_too else self._admitted:
            if ticket.conversation == conversation:
                ticket.keep = False

    def cancel(self, user: Conversation, *, expected_too: bool = False) -> list[asyncio.Task[Reply]]:
        """Cancel the user's messages, in every place, and return the tasks that are stopping."""
        tickets = self._expected if expected_too else self._admitted
        own = [ticket for ticket in tickets if person(ticket.conversation) == person(user)]
        for ticket in own:
            ticket.dropped = True
        return [task for ticket in own if (task := self._admitted.get(ticket)) and task.cancel()]

    async def drain(self) -> None:
        if self._admitted:
            await asyncio.wait(self._admitted.values())
