"""Decides whether a message is answered at all: first who may talk here, then the limits."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from cachetools import LRUCache, TTLCache

from emotone.engine._chat import notices
from emotone.engine._chat.policy import Access, Policy
from emotone.engine._chat.queue import Queue, Ticket
from emotone.engine._conversation import Conversation, MemberCheck, Reply, person
from emotone.engine._errors import StoreError, log_failure
from emotone.engine._pacing import MAX_TRACKED, Clock, PerMinute
from emotone.engine._persona import Persona
from emotone.engine._place import MAX_COOLDOWN_SECONDS, PlaceSettings
from emotone.engine._store import Store

_MEMBERSHIP_SECONDS = 60
"""For how long the platform's word on a user's membership is trusted."""
_LOOKUP_SECONDS = 10
_NAME_SECONDS = 5
"""For how long a place's persona is trusted, so that a busy channel does not ask the store about every message."""


@dataclass(frozen=True)
class Standing:
    """How one user stands in one place."""

    place: PlaceSettings = field(default_factory=PlaceSettings)
    denial: Reply | None = None
    """Why the bot may not talk to them here, if so."""
    invited: bool = True
    """The owner's access rules allow this user. Nothing is stored about one who is not allowed."""


class Gate:
    def __init__(self, policy: Policy, store: Store, queue: Queue, clock: Clock) -> None:
        self._policy = policy
        self._places = store.places
        self._queue = queue
        self._clock = clock
        self._rate = PerMinute(policy.limits.messages_per_minute, clock)
        self._refusals = PerMinute(1, clock)
        self._members = TTLCache[tuple[str, str], bool](MAX_TRACKED, _MEMBERSHIP_SECONDS, clock)
        self._last_read = LRUCache[Conversation, PlaceSettings](MAX_TRACKED)
        self._personas = TTLCache[Conversation, Persona](MAX_TRACKED, _NAME_SECONDS, clock)
        self._last_admitted = TTLCache[Hashable, float](MAX_TRACKED, MAX_COOLDOWN_SECONDS, clock)

    async def standing(
        self, conversation: Conversation, is_member: MemberCheck | None, *, as_admin: bool = False
    ) -> Standing:
        """Check the owner's access rules, which need no store, and then the admins'. Those do not apply `as_admin`."""
        access = self._policy.access.get(conversation.platform, Access())
        if conversation.private and not access.direct_messages:
            return Standing(denial=self._once(conversation, notices.NO_DIRECT_MESSAGES), invited=False)
        if not await self._is_invited(conversation, access, is_member):
            aloud = self._once(conversation, notices.NOT_INVITED)
            return Standing(denial=aloud if conversation.private else replace(aloud, quiet=True), invited=False)
        if conversation.private or as_admin:
            return Standing()
        place = await self._read_place(conversation)
        if conversation.user in place.blocked_users or conversation.roles & place.blocked_roles:
            return Standing(place, notices.BLOCKED)
        if place.talk is False:
            return Standing(place, notices.SWITCHED_OFF)
        if (pause := place.paused_until - self._clock()) > 0:
            return Standing(place, notices.for_now(notices.PAUSED, pause))
        return Standing(place)

    async def is_called(self, conversation: Conversation, text: str) -> bool:
        """If the store is away, nothing counts as a call."""
        place = replace(conversation, user="")
        if (persona := self._personas.get(place)) is None:
            try:
                persona = self._personas[place] = self._policy.persona_for((await self._read_place(place)).persona)
            except StoreError:
                return False
        return persona.is_called_in(text)

    def settings_changed(self) -> None:
        self._personas.clear()

    def check_limits(self, ticket: Ticket, place: PlaceSettings) -> Reply | None:
        """The refusal for the first limit that the message breaks, if any."""
        conversation, limits = ticket.conversation, self._policy.limits
        if not self.is_within_rate(conversation):
            too_fast = self._once(conversation, notices.TOO_FAST)
            return notices.for_now(too_fast, self._rate.seconds_left(person(conversation)))
        if ticket.text == "" and not ticket.quotation:
            return notices.EMPTY
        if ticket.text and len(ticket.text) > limits.message_characters:
            return notices.too_long(limits.message_characters)
        if ticket.target and not place.allows(ticket.target):
            return notices.not_allowed(place.allowed)
        if ticket.late:
            return notices.STOPPING
        if overloaded := self._queue.refusal(ticket):
            return overloaded
        if place.cooldown_seconds and (wait := self._cooldown_left(conversation, place.cooldown_seconds)):
            # A cooldown that answered every overheard message would make a busy channel no quieter.
            cooling = notices.COOLING_DOWN
            refusal = self._once(conversation, cooling) if ticket.addressed else replace(cooling, quiet=True)
            return notices.for_now(refusal, wait)
        return None

    def is_within_rate(self, user: Conversation) -> bool:
        """Count one message, and return whether the user is still within the rate limit."""
        return self._rate.allow(person(user))

    async def _is_invited(self, conversation: Conversation, access: Access, is_member: MemberCheck | None) -> bool:
        if access.allowed_users and conversation.user not in access.allowed_users:
            return False
        if conversation.private:
            is_open = bool(access.allowed_users) or not access.allowed_servers
            return is_open or await self._is_member(conversation, access.allowed_servers, is_member)
        in_server = not access.allowed_servers or conversation.server in access.allowed_servers
        channels = {conversation.channel, conversation.thread}
        return in_server and (not access.allowed_channels or bool(access.allowed_channels & channels))

    async def _is_member(self, user: Conversation, servers: frozenset[str], is_member: MemberCheck | None) -> bool:
        """Whether the user is in one of the servers. False if the platform cannot say."""
        if is_member and person(user) not in self._members:
            try:
                self._members[person(user)] = await asyncio.wait_for(is_member(servers), _LOOKUP_SECONDS)
            except Exception as error:
                log_failure("find out whether a user is in one of allowed_servers", error)
        return self._members.get(person(user), False)

    async def _read_place(self, conversation: Conversation) -> PlaceSettings:
        """While the store is away, the settings that were last read still hold."""
        key = replace(conversation, user="")
        try:
            self._last_read[key] = await self._places.resolve(conversation)
        except StoreError:
            if key not in self._last_read:
                raise
        return self._last_read[key]

    def _cooldown_left(self, conversation: Conversation, seconds: int) -> float:
        """If none is left, the next cooldown begins."""
        channel = replace(conversation, user="")
        last = self._last_admitted.get(channel)
        if last is not None and (left := last + seconds - self._clock()) > 0:
            return left
        self._last_admitted[channel] = self._clock()
        return 0

    def _once(self, conversation: Conversation, refusal: Reply) -> Reply:
        """Refuse aloud once a minute, so that a flood does not make the bot flood too."""
        return replace(refusal, quiet=not self._refusals.allow((conversation, refusal.text)))
