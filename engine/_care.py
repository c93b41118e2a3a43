"""The answer to a disclosure of suicidal thoughts or self-harm, and the gentleness that follows it."""

import asyncio
from dataclasses import replace

from cachetools import TTLCache

from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._errors import StoreError
from emotone.engine._failures import log_failure
from emotone.engine._locks import Locks
from emotone.engine._policy import Policy
from emotone.engine._protocol import Responder
from emotone.engine._rate import MAX_TRACKED, Clock, PerMinute
from emotone.engine._records import Concern, Memory
from emotone.engine._reply import Reply
from emotone.engine._store import Store
from emotone.engine._store._peers import News

GENTLE_TURNS = 5
GENTLE_SECONDS = 3600
_ANSWERS_PAST_A_LIMIT = 3
_SCREENING_SECONDS = 20


class Care:
    def __init__(self, responder: Responder, store: Store, policy: Policy, clock: Clock) -> None:
        self._responder = responder
        self._history = store.history
        self._peers = store.peers
        self._crisis = policy.crisis
        self._readable = policy.limits.message_characters
        self._first_use = notices.first_use(policy.history_days)
        self._clock = clock
        self._screening = Locks()
        self._bypasses = PerMinute(_ANSWERS_PAST_A_LIMIT, clock)
        # For users who have the history off, and for when the disk is full.
        self._recent = TTLCache[Conversation, Concern](MAX_TRACKED, GENTLE_SECONDS, clock)
        # Not stored: after a crash, resources that were never sent must still be due.
        self._helped = TTLCache[Conversation, bool](MAX_TRACKED, 60 * policy.crisis.cooldown_minutes, clock)
        # The resources go to their direct chat, so that is where they may write next.
        self._disclosed_in_public = TTLCache[tuple[str, str], bool](MAX_TRACKED, GENTLE_SECONDS, clock)

    async def screen(self, conversation: Conversation, text: str) -> Reply | None:
        """Look for a crisis in a message that is getting no reply."""
        try:
            # One at a time per user, so that a flood cannot take over the classifier.
            async with asyncio.timeout(_SCREENING_SECONDS), self._screening[person(conversation)]:
                for end in dict.fromkeys([text[: self._readable], text[-self._readable :]]):
                    if await self._responder.is_crisis(end):
                        break
                else:
                    return None
        except Exception as error:
            log_failure("check a refused message for a crisis", error)
            return None
        return await self.answer(conversation, quiet=not self._bypasses.allow(conversation))

    async def answer(self, conversation: Conversation, *, quiet: bool = False) -> Reply:
        """The full message, or within its cooldown a reminder, which alone may be quiet."""
        if not conversation.private:
            self._disclosed_in_public[person(conversation)] = True
        await self._note_disclosure(conversation)
        if conversation in self._helped:
            return Reply("crisis", self._crisis.reminder, quiet=quiet)
        self._helped[conversation] = True
        full = f"{self._crisis.message}\n\n{self._crisis.resources}"
        reply = Reply("crisis", full, first_use=self._first_use if await self._is_new(conversation) else None)
        return reply if conversation.private else replace(reply, text=self._crisis.public_message, private_text=full)

    def concern(self, conversation: Conversation, memory: Memory) -> Concern | None:
        return self._recent.get(conversation, memory.concern)

    def is_gentle(self, conversation: Conversation, memory: Memory) -> bool:
        if conversation.private and person(conversation) in self._disclosed_in_public:
            return True
        concern = self.concern(conversation, memory)
        return concern is not None and not self._is_over(concern, memory)

    async def end_if_over(self, conversation: Conversation, memory: Memory) -> None:
        """Clear a concern whose gentle turns are past, or erasing those turns would bring it back."""
        if (concern := self.concern(conversation, memory)) and self._is_over(concern, memory):
            await self._history.set_concern(conversation, None)

    def hear(self, news: News) -> None:
        if news.kind == "public crisis" and news.conversation:
            self._disclosed_in_public[person(news.conversation)] = True

    def forget(self, conversation: Conversation) -> None:
        for known in [known for known in {*self._recent, *self._helped} if person(known) == person(conversation)]:
            self._recent.pop(known, None)
            self._helped.pop(known, None)
        self._disclosed_in_public.pop(person(conversation), None)

    def _is_over(self, concern: Concern, memory: Memory) -> bool:
        """Gentleness lasts both an hour and some turns, so neither fast typing nor a night's sleep ends it."""
        turns_since = sum(exchange.at >= concern.disclosed_at for exchange in memory.exchanges)
        return turns_since >= GENTLE_TURNS and self._clock() >= concern.disclosed_at + GENTLE_SECONDS

    async def _is_new(self, conversation: Conversation) -> bool:
        try:
            return await self._history.mark_told(conversation)
        except StoreError as error:
            log_failure("note a first use", error)
            return False

    async def _note_disclosure(self, conversation: Conversation) -> None:
        """A failing store must not keep the resources from the user."""
        concern = self._recent[conversation] = Concern(disclosed_at=self._clock())
        try:
            await self._history.set_concern(conversation, concern)
            if not conversation.private:  # Their direct chat may be another process's.
                await self._peers.tell(News(kind="public crisis", conversation=conversation))
        except StoreError as error:
            log_failure("note a crisis", error)
