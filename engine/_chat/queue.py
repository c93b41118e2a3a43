"""The messages in flight. Each user is answered one turn at a time, which keeps order and shares the model fairly."""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable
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
_PLANNED_SHARE = 0.6
"""How much of its deadline a message may be expected to need. The rest is for replies that are slower than usual."""
_RECENT_TURNS = 8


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

    @property
    def lane(self) -> Hashable:
        """The messages of one lane are answered one at a time."""
        return self if self.stateless else person(self.conversation)

    def inherit_target(self, target: Target | None, place: PlaceSettings) -> None:
        """A retry that names no emotion keeps the one that its message came with."""
        if target and place.allows(target):
            self.target = self.target or target


class _Pace:
    """The model's busy time for each reply, as measured lately. Replies that are written together share their time."""

    def __init__(self, memory_seconds: float) -> None:
        """What was measured fades over `memory_seconds` of work. Idle time changes nothing."""
        self._memory_seconds = memory_seconds
        self._busy_seconds = self._replies = 0.0
        self._last_end = -math.inf
        self._durations = deque[float](maxlen=_RECENT_TURNS)

    @property
    def seconds_a_reply(self) -> float:
        """0 until a turn has ended, so that nobody is refused on a guess."""
        if not self._durations:
            return 0
        # A reply costs no more than a whole turn takes. The longest turn is left out, as it may be an outlier.
        return min(self._busy_seconds / max(1, self._replies), sorted(self._durations)[-2:][0])

    def record(self, start: float, end: float, *, replied: bool) -> None:
        busy, self._last_end = end - max(start, self._last_end), end
        kept = math.exp(-busy / self._memory_seconds)
        self._busy_seconds = kept * self._busy_seconds + busy
        self._replies = kept * self._replies + replied
        self._durations.append(end - start)


class Queue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._expected = WeakSet[Ticket]()
        self._admitted: dict[Ticket, asyncio.Task[Reply]] = {}
        self._turns = Locks()
        self._pace = _Pace(limits.deadline_seconds)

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

    def refusal(self, ticket: Ticket) -> Reply | None:
        """The answer to a message that has no room, or that would miss its deadline behind other users' messages."""
        size, pace = self._limits.queued_messages, self._pace.seconds_a_reply
        own = sum(person(each.conversation) == person(ticket.conversation) for each in self._admitted)
        is_full = len(self) >= size or own >= max(1, size // _USERS_TO_FILL)
        lanes = Counter(each.lane for each in self._admitted)
        earlier = lanes.pop(ticket.lane, 0)
        # Each of its lane's turns waits for one turn of every other lane. Messages that merge share the next turn.
        turns = (1 + (min(earlier, 1) if ticket.merge else earlier)) * (1 + len(lanes))
        if is_full or (lanes and turns * pace > _PLANNED_SHARE * self._limits.deadline_seconds):
            return notices.queue_full(min(len(self) * pace, self._limits.deadline_seconds))
        return None

    async def _in_turn(self, ticket: Ticket, work: Callable[[], Awaitable[Reply]]) -> Reply:
        if ticket.on_accept:
            ticket.on_accept()
        async with self._turns[ticket.lane]:
            loop = asyncio.get_running_loop()
            start, replied = loop.time(), False
            try:
                reply = await work()
                replied = reply.kind == "reply"
                return reply
            finally:
                # A notice or a failure says nothing of the pace, but a missed deadline does.
                if replied or start < ticket.deadline <= loop.time():
                    self._pace.record(start, loop.time(), replied=replied)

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
