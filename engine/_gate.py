"""Decides whether a message is answered at all."""

from collections.abc import Hashable
from dataclasses import replace

from cachetools import TTLCache

from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._place import MAX_COOLDOWN_SECONDS, PlaceSettings
from emotone.engine._policy import Access, Policy
from emotone.engine._queue import Queue, Ticket
from emotone.engine._rate import MAX_TRACKED, Clock, PerMinute
from emotone.engine._reply import Reply

_REDELIVERY_SECONDS = 3600


class Gate:
    def __init__(self, policy: Policy, queue: Queue, clock: Clock) -> None:
        self.stopping = False
        self._policy = policy
        self._queue = queue
        self._clock = clock
        self._rate = PerMinute(policy.limits.messages_per_minute, clock)
        self._refusals = PerMinute(1, clock)
        self._events = TTLCache[int, bool](MAX_TRACKED, _REDELIVERY_SECONDS, clock)
        self._last_admitted = TTLCache[Hashable, float](MAX_TRACKED, MAX_COOLDOWN_SECONDS, clock)

    def is_redelivery(self, ticket: Ticket) -> bool:
        if ticket.event is None:
            return False
        key = hash((ticket.conversation, ticket.event))
        seen = key in self._events
        self._events[key] = True
        return seen

    def check_access(self, conversation: Conversation, place: PlaceSettings) -> Reply | None:
        """The owner's and the admins' refusals, which nothing bypasses."""
        access = self._policy.access.get(conversation.platform, Access())
        if conversation.private and not access.direct_messages:
            return self._once(conversation, notices.NO_DIRECT_MESSAGES)
        if not _invited(conversation, access):
            if conversation.private:
                return self._once(conversation, notices.NOT_INVITED)
            return replace(notices.NOT_INVITED, quiet=True)
        if conversation.user in place.blocked_users or conversation.roles & place.blocked_roles:
            return notices.BLOCKED
        if place.talk is False:
            return notices.SWITCHED_OFF
        if place.paused_until > self._clock():
            return notices.PAUSED
        return None

    def check_limits(self, ticket: Ticket, place: PlaceSettings) -> Reply | None:
        """The refusals that a crisis bypasses."""
        conversation, limits = ticket.conversation, self._policy.limits
        if not self._rate.allow(person(conversation)):
            return self._once(conversation, notices.TOO_FAST)
        if ticket.text == "" and not ticket.quotation:
            return notices.EMPTY
        if ticket.text and len(ticket.text) > limits.message_characters:
            return notices.too_long(limits.message_characters)
        if ticket.target and not place.allows(ticket.target):
            return notices.not_allowed(place.allowed)
        if self.stopping:
            return notices.STOPPING
        if not self._queue.has_room(conversation):
            return notices.QUEUE_FULL
        if place.cooldown_seconds and not self._cooled_down(conversation, place.cooldown_seconds):
            return self._once(conversation, notices.COOLING_DOWN)
        return None

    def _cooled_down(self, conversation: Conversation, seconds: int) -> bool:
        channel = replace(conversation, user="")
        last = self._last_admitted.get(channel)
        if last is not None and self._clock() < last + seconds:
            return False
        self._last_admitted[channel] = self._clock()
        return True

    def _once(self, conversation: Conversation, refusal: Reply) -> Reply:
        """Refuse aloud once a minute, so that a flood does not make the bot flood too."""
        return replace(refusal, quiet=not self._refusals.allow((conversation, refusal.text)))


def _invited(conversation: Conversation, access: Access) -> bool:
    lists: list[tuple[frozenset[str], set[str | None]]] = [(access.allowed_users, {conversation.user})]
    if not conversation.private:
        lists.append((access.allowed_servers, {conversation.server}))
        lists.append((access.allowed_channels, {conversation.channel, conversation.thread}))
    return all(not allowed or allowed & ids for allowed, ids in lists)
